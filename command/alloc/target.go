package alloc

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api/contexts"
	"github.com/posener/complete"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/lookup"
)

// allocTarget holds the flags that choose a task, through its allocation or its job.
type allocTarget struct {
	taskFlag
	job   bool
	group string
}

func completeAllocOrJob(c *cli.Call, typed complete.Args) []string {
	if slices.Contains(typed.Completed, "-job") {
		return cli.CompleteIDs(contexts.Jobs)(c, typed)
	}
	return cli.CompleteIDs(contexts.Allocs)(c, typed)
}

func (t *allocTarget) Flags(f *cli.FlagSet) {
	t.jobFlags(f)
	t.taskFlag.Flags(f)
}

func (t *allocTarget) jobFlags(f *cli.FlagSet) {
	f.Bool(&t.job, "job", "Take the argument for a job, and use any of its running allocations, or else the newest.")
	f.String(&t.group, "group=<name>", "With -job, use an allocation of this group.")
}

// findAlloc finds the allocation that arg names. With -job it picks one of the job's,
// preferably one that has the task.
func (t *allocTarget) findAlloc(c *cli.Call, arg, task string) (*lookup.AllocInfo, error) {
	switch {
	case t.job:
		return lookup.AllocOfJob(c, arg, t.group, task)
	case t.group != "":
		return nil, cli.Usagef("The -group flag needs -job")
	}
	return lookup.Alloc(c, arg)
}

// findTask finds the allocation and the task, which need not be named if it is the only one.
func (t *allocTarget) findTask(c *cli.Call, args []string) (alloc *lookup.AllocInfo, task string, err error) {
	task = t.name(args)
	if alloc, err = t.findAlloc(c, args[0], task); err != nil {
		return nil, "", err
	}
	if task != "" {
		return alloc, task, checkTask(alloc, task)
	}
	names := taskNames(alloc)
	if len(names) != 1 {
		return nil, "", cli.Failf("Failed to validate task: Allocation %q is running the following tasks:\n  * %s\n\nPlease specify the task.",
			c.ID(alloc.ID), strings.Join(names, "\n  * "))
	}
	return alloc, names[0], nil
}
