package job

import (
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/console"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
)

var jobActionCommand = &cli.Command{
	Name:     "job action",
	Aliases:  []string{"action"},
	Args:     "<action> [<ignored>...]",
	Synopsis: "Run one of the commands that a job defines as actions",
	Help: `The action runs beside its task as with "alloc exec", in one allocation. The group and the task
		can be left out if only one task of the job has an action of that name.`,
	New: func() cli.Runner { return new(jobAction) },
}

type jobAction struct {
	job, alloc, group, task string
	terminal                console.Options
}

func (o *jobAction) Flags(f *cli.FlagSet) {
	f.String(&o.job, "job=<job>", "The job that defines the action. Required.").Completes(cli.CompleteIDs(contexts.Jobs))
	f.String(&o.alloc, "alloc=<allocation>", "The allocation to run it in. Default: any that runs.").Completes(cli.CompleteIDs(contexts.Allocs))
	f.String(&o.group, "group=<name>", "The group of the action's task.")
	f.String(&o.task, "task=<name>", "The task that has the action.")
	o.terminal.Flags(f)
}

func (o *jobAction) Run(c *cli.Call, args []string) error {
	if o.job == "" {
		return cli.Usagef("A job ID is required")
	}
	if len(args) > 1 {
		c.Warnf("An action takes its arguments from the job, so those after its name have no effect.")
	}
	if err := o.terminal.Check(c); err != nil {
		return err
	}
	alloc, err := o.findAlloc(c, args[0])
	if err != nil {
		return err
	}
	return o.terminal.Attach(c, lookup.JobPath(alloc.JobID)+"/action", url.Values{
		"namespace": {alloc.Namespace}, "allocID": {alloc.ID}, "group": {o.group}, "task": {o.task}, "action": {args[0]}, "command": {"[]"},
	})
}

// findAlloc chooses the allocation to run the action in, and fills in o.group and o.task.
func (o *jobAction) findAlloc(c *cli.Call, action string) (*lookup.AllocInfo, error) {
	job, err := lookup.Job(c, o.job)
	if err != nil {
		return nil, err
	}
	if o.alloc == "" {
		if err := o.findOwner(job.TaskGroups, action); err != nil {
			return nil, err
		}
		return lookup.AllocOfJob(c, o.job, o.group, o.task)
	}
	alloc, err := lookup.Alloc(c, o.alloc)
	if err != nil {
		return nil, err
	}
	if alloc.JobID != job.JobID() || alloc.Namespace != job.JobNamespace() {
		return nil, cli.Failf("Allocation %q does not belong to job %q", c.ID(alloc.ID), job.JobID())
	}
	return alloc, o.findOwner([]*api.TaskGroup{new(alloc.Group())}, action)
}

// findOwner sets o.group and o.task to the only matching task that has the action.
func (o *jobAction) findOwner(groups []*api.TaskGroup, action string) error {
	var owners [][2]string
	for _, group := range groups {
		for _, task := range group.Tasks {
			chosen := (o.group == "" || o.group == ptr.Deref(group.Name)) && (o.task == "" || o.task == task.Name)
			if chosen && slices.ContainsFunc(task.Actions, func(a *api.Action) bool { return a.Name == action }) {
				owners = append(owners, [2]string{ptr.Deref(group.Name), task.Name})
			}
		}
	}
	switch {
	case len(owners) == 1:
		o.group, o.task = owners[0][0], owners[0][1]
		return nil
	case len(owners) > 1:
		return cli.Usagef("%d tasks have the action %q: choose one with -group and -task", len(owners), action)
	case o.group != "" || o.task != "" || o.alloc != "":
		return cli.Failf("The action %q is not found in the chosen allocation, group or task of job %q", action, o.job)
	}
	return cli.Failf("The action %q is not found in job %q", action, o.job)
}
