package alloc

import (
	"context"

	"github.com/drover/drover/command/internal/cli"
)

var allocLogsCommand = &cli.Command{
	Name:     "alloc logs",
	Aliases:  []string{"logs"},
	Args:     "<allocation> [<task>]",
	Synopsis: "Print the output of a task",
	Help:     "The task can be left out if the allocation has only one.",
	Complete: completeAllocOrJob,
	New:      func() cli.Runner { return new(allocLogs) },
}

type allocLogs struct {
	tailFlags
	target         allocTarget
	stdout, stderr bool
}

func (o *allocLogs) Flags(f *cli.FlagSet) {
	f.Bool(&o.stdout, "stdout", "Print the task's standard output, which is the default.")
	f.Bool(&o.stderr, "stderr", "Print the task's standard error.")
	o.tailFlags.Flags(f,
		"Go on printing until the task has ended. Without -stdout, -stderr or -tail, print both streams, each to its own.")
	o.target.Flags(f)
}

func (o *allocLogs) Run(c *cli.Call, args []string) error {
	if o.stdout && o.stderr {
		return cli.Usagef("The -stdout and -stderr flags cannot be used together; -f alone prints both")
	}
	if err := o.check(c); err != nil {
		return err
	}
	alloc, task, err := o.target.findTask(c, args)
	if err != nil {
		return err
	}
	defer c.CatchInterrupt()()
	log := func(stream string) allocFile {
		return allocFile{Call: c, alloc: alloc, name: stream + " file", route: "logs", params: map[string]string{"task": task, "type": stream}}
	}
	stdout, stderr := log("stdout"), log("stderr")
	switch {
	case o.stderr:
		err = o.print(c.Ctx, stderr, c.Out)
	case o.stdout || o.tail || !o.follow:
		err = o.print(c.Ctx, stdout, c.Out)
	default:
		err = o.printBoth(c, stdout, stderr)
	}
	if c.Ctx.Err() != nil && o.follow {
		return nil // Ctrl-C is the usual way to stop following
	}
	return err
}

func (o *allocLogs) printBoth(c *cli.Call, stdout, stderr allocFile) error {
	ctx, cancel := context.WithCancel(c.Ctx)
	defer cancel()
	ended := make(chan error)
	go func() { ended <- o.print(ctx, stdout, c.Out) }()
	go func() { ended <- o.print(ctx, stderr, c.Err) }()
	if err := <-ended; err != nil {
		cancel()
		<-ended
		return err
	}
	return <-ended
}
