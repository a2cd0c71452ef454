package tasks

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/client"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var (
	allocExec = httpapi.ScopeNamespace.Allows("alloc-exec")
	// nodeExec is needed as well for a task that its driver does not isolate.
	nodeExec = httpapi.ScopeNamespace.Allows("alloc-node-exec")
)

func (d Deps) execCommand(r *httpapi.Request) (any, error) {
	var args []string
	if err := json.Unmarshal([]byte(r.Param("command")), &args); err != nil || len(args) == 0 || args[0] == "" {
		return nil, httpapi.BadRequest(`command must be a JSON list of a program and its arguments, such as ["ls","-l"]`)
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.ContainsRune(arg, 0) }) {
		return nil, httpapi.BadRequest("command must not hold a NUL character")
	}
	task, err := d.execTarget(r)
	if err != nil {
		return nil, err
	}
	return nil, serveExec(r, task, args)
}

func (d Deps) execAction(r *httpapi.Request) (any, error) {
	if r.Param("allocID") == "" {
		return nil, httpapi.BadRequest("must provide allocID")
	}
	task, err := d.execTarget(r)
	if err != nil {
		return nil, err
	}
	alloc, name := task.Alloc, r.Param("action")
	if alloc.Job.ID != r.ID() {
		return nil, httpapi.BadRequest("job %s does not have allocation %s", r.ID(), alloc.ID)
	}
	if !r.Matches("group", alloc.GroupName) {
		return nil, httpapi.BadRequest("allocation %s is not in group %s", alloc.ID, r.Param("group"))
	}
	for _, action := range task.Spec.Actions {
		if action.Name == name {
			return nil, serveExec(r, task, append([]string{action.Command}, action.Args...))
		}
	}
	return nil, httpapi.BadRequest("action %s not found in task %s", name, task.Spec.Name)
}

// execTarget finds the task before it checks disable_remote_exec, since only the
// setting of the task's own node counts.
func (d Deps) execTarget(r *httpapi.Request) (*client.RunningTask, error) {
	task, err := d.Client.RunningTask(r.AllocID(), r.Param("task"))
	if model.KindOf(err) != model.NotFound && d.DisableRemoteExec {
		return nil, model.Denied.Errorf("Permission denied: the node has disable_remote_exec set")
	}
	if err == nil && task.OnHost() {
		err = r.Require(nodeExec, task.Alloc.Namespace)
	}
	return task, httpapi.AsClientError(err)
}

func serveExec(r *httpapi.Request, task *client.RunningTask, args []string) error {
	tty, err := r.ParseBool("tty")
	if err != nil {
		return err
	}
	socket, err := r.Socket()
	if err != nil {
		return err
	}
	return runSession(r.WatchToken(), socket, tty, args, task.Exec)
}

type jobAction struct {
	api.Action
	TaskGroupName, TaskName string
}

func listActions(r *httpapi.Request, v *state.View) (any, error) {
	job := v.Job(r.JobKey())
	if job == nil {
		return nil, httpapi.NotFound("Unknown job %q", r.ID())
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
