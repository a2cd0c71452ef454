package command

import "context"

var _ = register[allocLogs](&command{
	name:     "alloc logs",
	aliases:  []string{"logs"},
	args:     "<allocation> [<task>]",
	synopsis: "Print the output of a task",
	help:     "The task can be left out if the allocation has only one.",
	complete: completeAllocOrJob,
})

type allocLogs struct {
	tailFlags
	target         allocTarget
	stdout, stderr bool
}

func (o *allocLogs) flags(f *flagSet) {
	f.bool(&o.stdout, "stdout", "Print the task's standard output, which is the default.")
	f.bool(&o.stderr, "stderr", "Print the task's standard error.")
	o.tailFlags.flags(f,
		"Go on printing until the task has ended. Without -stdout, -stderr or -tail, print both streams, each to its own.")
	o.target.flags(f)
}

func (o *allocLogs) run(c *call, args []string) error {
	if o.stdout && o.stderr {
		return usagef("The -stdout and -stderr flags cannot be used together; -f alone prints both")
	}
	if err := o.check(c); err != nil {
		return err
	}
	alloc, task, err := o.target.findTask(c, args)
	if err != nil {
		return err
	}
	defer c.catchInterrupt()()
	log := func(stream string) allocFile {
		return allocFile{call: c, alloc: alloc, name: stream + " file", route: "logs", params: map[string]string{"task": task, "type": stream}}
	}
	stdout, stderr := log("stdout"), log("stderr")
	switch {
	case o.stderr:
		err = o.print(c.ctx, stderr, c.Out)
	case o.stdout || o.tail || !o.follow:
		err = o.print(c.ctx, stdout, c.Out)
	default:
		err = o.printBoth(c, stdout, stderr)
	}
	if c.ctx.Err() != nil && o.follow {
		return nil // Ctrl-C is the usual way to stop following
	}
	return err
}

func (o *allocLogs) printBoth(c *call, stdout, stderr allocFile) error {
	ctx, cancel := context.WithCancel(c.ctx)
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
