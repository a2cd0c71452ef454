package alloc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/lookup"
)

// taskFlag is -task, the other way to give the <task> argument.
type taskFlag struct{ task string }

func (t *taskFlag) Flags(f *cli.FlagSet) {
	f.String(&t.task, "task=<name>", "The task. It wins over the <task> argument.")
	f.Verbose()
}

// name returns the task that the user chose, if any. args start with the allocation.
func (t *taskFlag) name(args []string) string {
	return cmp.Or(t.task, strings.Join(args[1:], ""))
}

// findAllocTask finds the allocation and checks that it has the task, if one is named.
func findAllocTask(c *cli.Call, prefix, task string) (*lookup.AllocInfo, error) {
	alloc, err := lookup.Alloc(c, prefix)
	if err != nil {
		return nil, err
	}
	return alloc, checkTask(alloc, task)
}

func checkTask(a *lookup.AllocInfo, task string) error {
	if names := taskNames(a); task != "" && len(names) > 0 && !slices.Contains(names, task) {
		return cli.Failf("Could not find task named: %s, found:\n%s", task, strings.Join(names, "\n"))
	}
	return nil
}

var allocRestartCommand = &cli.Command{
	Name:     "alloc restart",
	Args:     "<allocation> [<task>]",
	Synopsis: "Restart the tasks of an allocation in place",
	Help:     "Without a task, every task that is running is restarted.",
	Complete: cli.CompleteIDs(contexts.Allocs),
	New:      func() cli.Runner { return new(allocRestart) },
}

type allocRestart struct {
	taskFlag
	allTasks bool
}

func (o *allocRestart) Flags(f *cli.FlagSet) {
	f.Bool(&o.allTasks, "all-tasks", "Also run the tasks that have finished, such as prestart tasks, again.")
	o.taskFlag.Flags(f)
}

func (o *allocRestart) Run(c *cli.Call, args []string) error {
	task := o.name(args)
	if o.allTasks && task != "" {
		return cli.Failf("The -all-tasks option is not allowed when restarting a specific task.")
	}
	alloc, err := findAllocTask(c, args[0], task)
	if err != nil {
		return err
	}
	if o.allTasks {
		err = c.Client.Allocations().RestartAllTasks(&alloc.Allocation, c.Query(alloc.Namespace))
	} else {
		err = c.Client.Allocations().Restart(&alloc.Allocation, task, c.Query(alloc.Namespace))
	}
	switch {
	case err == nil:
		return nil
	case task != "":
		return cli.Failf("Failed to restart task:\n\n%w", err)
	default:
		return cli.Failf("Failed to restart allocation:\n\n%w", err)
	}
}

var allocSignalCommand = &cli.Command{
	Name:     "alloc signal",
	Args:     "<allocation> [<task>]",
	Synopsis: "Send a signal to the tasks of an allocation",
	Help:     "Without a task, every task gets the signal.",
	Complete: cli.CompleteIDs(contexts.Allocs),
	New:      func() cli.Runner { return new(allocSignal) },
}

type allocSignal struct {
	taskFlag
	signal string
}

func (o *allocSignal) Flags(f *cli.FlagSet) {
	o.signal = "SIGKILL"
	f.String(&o.signal, "s=<signal>", "The signal to send. Default: SIGKILL.").
		Completes(cli.CompleteWords("SIGHUP", "SIGINT", "SIGKILL", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"))
	o.taskFlag.Flags(f)
}

func (o *allocSignal) Run(c *cli.Call, args []string) error {
	task := o.name(args)
	alloc, err := findAllocTask(c, args[0], task)
	if err != nil {
		return err
	}
	if err := c.Client.Allocations().Signal(&alloc.Allocation, c.Query(alloc.Namespace), task, o.signal); err != nil {
		return cli.Failf("Error signalling allocation: %w", err)
	}
	return nil
}
