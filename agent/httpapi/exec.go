package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var (
	allocExec = scopeNamespace.allows("alloc-exec")
	// nodeExec is needed as well for a task that its driver does not isolate.
	nodeExec = scopeNamespace.allows("alloc-node-exec")
)

var _ = addRoutes([]route{
	{get, "client/allocation/:id/exec?task&command&tty&ws_handshake", allocNode, allocExec, execCommand},
	// The api module sends a command with each action. The job's own is what runs.
	{get, "job/*id/action?allocID&group&task&action&command&tty&ws_handshake", allocNode, allocExec, execAction},
	{get, "job/*id/actions", leaderOrStale, readJob, reading(listActions)},
})

func execCommand(r *request) (any, error) {
	var args []string
	if err := json.Unmarshal([]byte(r.param("command")), &args); err != nil || len(args) == 0 || args[0] == "" {
		return nil, badRequest(`command must be a JSON list of a program and its arguments, such as ["ls","-l"]`)
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.ContainsRune(arg, 0) }) {
		return nil, badRequest("command must not hold a NUL character")
	}
	task, err := r.execTarget()
	if err != nil {
		return nil, err
	}
	return nil, r.serveExec(task, args)
}

func execAction(r *request) (any, error) {
	if r.param("allocID") == "" {
		return nil, badRequest("must provide allocID")
	}
	task, err := r.execTarget()
	if err != nil {
		return nil, err
	}
	alloc, name := task.Alloc, r.param("action")
	if alloc.Job.ID != r.id() {
		return nil, badRequest("job %s does not have allocation %s", r.id(), alloc.ID)
	}
	if !r.selects("group", alloc.GroupName) {
		return nil, badRequest("allocation %s is not in group %s", alloc.ID, r.param("group"))
	}
	for _, action := range task.Spec.Actions {
		if action.Name == name {
			return nil, r.serveExec(task, append([]string{action.Command}, action.Args...))
		}
	}
	return nil, badRequest("action %s not found in task %s", name, task.Spec.Name)
}

// execTarget looks for the task first: the setting that counts is that of its own node.
func (r *request) execTarget() (*client.RunningTask, error) {
	task, err := r.Client.RunningTask(r.allocID(), r.param("task"))
	if model.KindOf(err) != model.NotFound && r.Agent.Client.DisableRemoteExec {
		return nil, model.Denied.Errorf("Permission denied: the node has disable_remote_exec set")
	}
	if err == nil && task.OnHost() {
		err = r.require(nodeExec, task.Alloc.Namespace)
	}
	return task, blameCaller(err)
}

func (r *request) serveExec(task *client.RunningTask, args []string) error {
	tty, err := r.execSwitch("tty")
	if err == nil && r.socket == nil {
		_, err = r.openSocket()
	}
	if err != nil {
		return err
	}
	lapsed := context.Background()
	if r.holdToToken(); r.guard != nil {
		lapsed = r.guard.lapsed
	}
	return r.socket.run(lapsed, tty, args, task.Exec)
}

// openSocket returns the token in the handshake, if the request has one of those.
func (r *request) openSocket() (secret string, err error) {
	handshake, err := r.execSwitch("ws_handshake")
	if err != nil {
		return "", err
	}
	if !strings.EqualFold(r.raw.Header.Get("Upgrade"), "websocket") {
		return "", badRequest("this route needs a websocket connection")
	}
	r.socket = new(execSocket)
	if err := r.socket.accept(r.w, r.raw); err != nil || !handshake {
		return "", err
	}
	return r.socket.readHandshake()
}

// readTokenFromSocket is for a browser, which cannot set a header on a websocket.
func (r *request) readTokenFromSocket() error {
	if handshake, err := r.execSwitch("ws_handshake"); err != nil || !handshake {
		return err
	}
	secret, err := r.openSocket()
	r.guard.secret = cmp.Or(secret, r.guard.secret)
	return err
}

func (r *request) execSwitch(name string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(r.param(name), "false"))
	if err != nil {
		return false, badRequest("Invalid %s %q: expected true or false", name, r.param(name))
	}
	return on, nil
}

type jobAction struct {
	api.Action
	TaskGroupName, TaskName string
}

func listActions(r *request, v *state.View) (any, error) {
	job := v.Job(r.jobKey())
	if job == nil {
		return nil, notFound("Unknown job %q", r.id())
	}
	actions := []jobAction{}
	for _, group := range job.Spec.TaskGroups {
		for _, task := range group.Tasks {
			for _, action := range task.Actions {
				actions = append(actions, jobAction{*action, *group.Name, task.Name})
			}
		}
	}
	return actions, nil
}
