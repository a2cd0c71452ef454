package command

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/posener/complete"
)

// allocTarget are the flags that choose a task, through its allocation or its job.
type allocTarget struct {
	taskFlag
	job   bool
	group string
}

func completeAllocOrJob(c *call, typed complete.Args) []string {
	if slices.Contains(typed.Completed, "-job") {
		return completeIDs(contexts.Jobs)(c, typed)
	}
	return completeIDs(contexts.Allocs)(c, typed)
}

func (t *allocTarget) flags(f *flagSet) {
	t.jobFlags(f)
	t.taskFlag.flags(f)
}

func (t *allocTarget) jobFlags(f *flagSet) {
	f.bool(&t.job, "job", "Take the argument for a job, and use any of its running allocations, or else the newest.")
	f.string(&t.group, "group=<name>", "With -job, use an allocation of this group.")
}

// findAlloc finds an allocation, with -job preferably one that has the task.
func (t *allocTarget) findAlloc(c *call, arg, task string) (*allocInfo, error) {
	switch {
	case t.job:
		return t.pickFromJob(c, arg, task)
	case t.group != "":
		return nil, usagef("The -group flag needs -job")
	}
	return c.findAlloc(arg)
}

// findTask finds the allocation and the task, which need not be named if it is the only one.
func (t *allocTarget) findTask(c *call, args []string) (alloc *allocInfo, task string, err error) {
	task = t.name(args)
	if alloc, err = t.findAlloc(c, args[0], task); err != nil {
		return nil, "", err
	}
	if task != "" {
		return alloc, task, alloc.checkTask(task)
	}
	names := alloc.taskNames()
	if len(names) != 1 {
		return nil, "", failf("Failed to validate task: Allocation %q is running the following tasks:\n  * %s\n\nPlease specify the task.",
			c.id(alloc.ID), strings.Join(names, "\n  * "))
	}
	return alloc, names[0], nil
}

func (t *allocTarget) pickFromJob(c *call, prefix, task string) (*allocInfo, error) {
	job, err := c.findJob(prefix)
	if err != nil {
		return nil, err
	}
	allocs, err := c.jobAllocs(job.namespace(), job.id(), false)
	if err != nil {
		return nil, err
	}
	if len(allocs) == 0 {
		return nil, failf("Error fetching allocations: job %q doesn't exist or it has no allocations", job.id())
	}
	if t.group != "" {
		if allocs = slices.DeleteFunc(allocs, func(a *allocStub) bool { return a.TaskGroup != t.group }); len(allocs) == 0 {
			return nil, failf("Error fetching allocations: task group %q doesn't exist or it has no allocations", t.group)
		}
	}
	allocs, _ = prefer(allocs, func(a *allocStub) bool { return a.TaskStates[task] != nil })
	choice := allocs[0]
	if running, found := prefer(allocs, func(a *allocStub) bool { return a.ClientStatus == api.AllocClientStatusRunning }); found {
		choice = running[rand.IntN(len(running))]
	}
	return c.readAlloc(&choice.AllocationListStub)
}

// prefer keeps the allocations that match, or all of them if none does.
func prefer(allocs []*allocStub, match func(*allocStub) bool) (kept []*allocStub, found bool) {
	if !slices.ContainsFunc(allocs, match) {
		return allocs, false
	}
	return slices.DeleteFunc(allocs, func(a *allocStub) bool { return !match(a) }), true
}
