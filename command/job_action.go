package command

import (
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
)

var _ = register[jobAction](&command{
	name:     "job action",
	aliases:  []string{"action"},
	args:     "<action> [<ignored>...]",
	synopsis: "Run one of the commands that a job defines as actions",
	help: `The action runs beside its task as with "alloc exec", in one allocation. The group and the task
		can be left out if only one task of the job has an action of that name.`,
})

type jobAction struct {
	job, alloc, group, task string
	terminal                terminalFlags
}

func (o *jobAction) flags(f *flagSet) {
	f.string(&o.job, "job=<job>", "The job that defines the action. Required.").completes(completeIDs(contexts.Jobs))
	f.string(&o.alloc, "alloc=<allocation>", "The allocation to run it in. Default: any that runs.").completes(completeIDs(contexts.Allocs))
	f.string(&o.group, "group=<name>", "The group of the action's task.")
	f.string(&o.task, "task=<name>", "The task that has the action.")
	o.terminal.flags(f)
}

func (o *jobAction) run(c *call, args []string) error {
	if o.job == "" {
		return usagef("A job ID is required")
	}
	if len(args) > 1 {
		c.warnf("An action takes its arguments from the job, so those after its name have no effect.")
	}
	if err := o.terminal.check(c); err != nil {
		return err
	}
	alloc, err := o.findAlloc(c, args[0])
	if err != nil {
		return err
	}
	return o.terminal.attach(c, jobPath(alloc.JobID)+"/action", url.Values{
		"namespace": {alloc.Namespace}, "allocID": {alloc.ID}, "group": {o.group}, "task": {o.task}, "action": {args[0]}, "command": {"[]"},
	})
}

// findAlloc also settles the group and the task.
func (o *jobAction) findAlloc(c *call, action string) (*allocInfo, error) {
	job, err := c.findJob(o.job)
	if err != nil {
		return nil, err
	}
	if o.alloc == "" {
		if err := o.findOwner(job.TaskGroups, action); err != nil {
			return nil, err
		}
		return (&allocTarget{group: o.group}).pickFromJob(c, o.job, o.task)
	}
	alloc, err := c.findAlloc(o.alloc)
	if err != nil {
		return nil, err
	}
	if alloc.JobID != job.id() || alloc.Namespace != job.namespace() {
		return nil, failf("Allocation %q does not belong to job %q", c.id(alloc.ID), job.id())
	}
	return alloc, o.findOwner([]*api.TaskGroup{new(alloc.group())}, action)
}

func (o *jobAction) findOwner(groups []*api.TaskGroup, action string) error {
	var owners [][2]string
	for _, group := range groups {
		for _, task := range group.Tasks {
			chosen := (o.group == "" || o.group == deref(group.Name)) && (o.task == "" || o.task == task.Name)
			if chosen && slices.ContainsFunc(task.Actions, func(a *api.Action) bool { return a.Name == action }) {
				owners = append(owners, [2]string{deref(group.Name), task.Name})
			}
		}
	}
	switch {
	case len(owners) == 1:
		o.group, o.task = owners[0][0], owners[0][1]
		return nil
	case len(owners) > 1:
		return usagef("%d tasks have the action %q: choose one with -group and -task", len(owners), action)
	case o.group != "" || o.task != "" || o.alloc != "":
		return failf("The action %q is not found in the chosen allocation, group or task of job %q", action, o.job)
	}
	return failf("The action %q is not found in job %q", action, o.job)
}
