package command

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api/contexts"
)

// taskFlag is -task, the other way to give the <task> argument.
type taskFlag struct{ task string }

func (t *taskFlag) flags(f *flagSet) {
	f.string(&t.task, "task=<name>", "The task. It wins over the <task> argument.")
	f.verbose()
}

// name returns the task that the user chose, if any. args start with the allocation.
func (t *taskFlag) name(args []string) string {
	return cmp.Or(t.task, strings.Join(args[1:], ""))
}

// findAllocTask finds the allocation and checks that it has the task, if one is named.
func (c *call) findAllocTask(prefix, task string) (*allocInfo, error) {
	alloc, err := c.findAlloc(prefix)
	if err != nil {
		return nil, err
	}
	return alloc, alloc.checkTask(task)
}

func (a *allocInfo) checkTask(task string) error {
	if names := a.taskNames(); task != "" && len(names) > 0 && !slices.Contains(names, task) {
		return failf("Could not find task named: %s, found:\n%s", task, strings.Join(names, "\n"))
	}
	return nil
}

var _ = register[allocRestart](&command{
	name:     "alloc restart",
	args:     "<allocation> [<task>]",
	synopsis: "Restart the tasks of an allocation in place",
	help:     "Without a task, every task that is running is restarted.",
	complete: completeIDs(contexts.Allocs),
})

type allocRestart struct {
	taskFlag
	allTasks bool
}

func (o *allocRestart) flags(f *flagSet) {
	f.bool(&o.allTasks, "all-tasks", "Also run the tasks that have finished, such as prestart tasks, again.")
	o.taskFlag.flags(f)
}

func (o *allocRestart) run(c *call, args []string) error {
	task := o.name(args)
	if o.allTasks && task != "" {
		return failf("The -all-tasks option is not allowed when restarting a specific task.")
	}
	alloc, err := c.findAllocTask(args[0], task)
	if err != nil {
		return err
	}
	if o.allTasks {
		err = c.client.Allocations().RestartAllTasks(&alloc.Allocation, c.query(alloc.Namespace))
	} else {
		err = c.client.Allocations().Restart(&alloc.Allocation, task, c.query(alloc.Namespace))
	}
	switch {
	case err == nil:
		return nil
	case task != "":
		return failf("Failed to restart task:\n\n%w", err)
	default:
		return failf("Failed to restart allocation:\n\n%w", err)
	}
}

var _ = register[allocSignal](&command{
	name:     "alloc signal",
	args:     "<allocation> [<task>]",
	synopsis: "Send a signal to the tasks of an allocation",
	help:     "Without a task, every task gets the signal.",
	complete: completeIDs(contexts.Allocs),
})

type allocSignal struct {
	taskFlag
	signal string
}

func (o *allocSignal) flags(f *flagSet) {
	o.signal = "SIGKILL"
	f.string(&o.signal, "s=<signal>", "The signal to send. Default: SIGKILL.").
		completes(completeWords("SIGHUP", "SIGINT", "SIGKILL", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"))
	o.taskFlag.flags(f)
}

func (o *allocSignal) run(c *call, args []string) error {
	task := o.name(args)
	alloc, err := c.findAllocTask(args[0], task)
	if err != nil {
		return err
	}
	if err := c.client.Allocations().Signal(&alloc.Allocation, c.query(alloc.Namespace), task, o.signal); err != nil {
		return failf("Error signalling allocation: %w", err)
	}
	return nil
}
