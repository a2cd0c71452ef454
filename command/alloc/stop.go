package alloc

import (
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/lookup"
)

var allocStopCommand = &cli.Command{
	Name:     "alloc stop",
	Args:     "<allocation>",
	Synopsis: "Stop an allocation, so that it is replaced",
	Help: `Returns once the allocation is released: its tasks have exited, its poststop tasks
		have run, and its ports are free. It does not wait for the replacement.

		Exits 1 if the node stops answering, if -timeout passes, or on Ctrl-C. The stop
		stays in force in each case.`,
	Complete: cli.CompleteIDs(contexts.Allocs),
	New:      func() cli.Runner { return new(allocStop) },
}

type allocStop struct{ follow.StopFlags }

func (o *allocStop) Run(c *cli.Call, args []string) error {
	if err := o.Check(); err != nil {
		return err
	}
	alloc, err := lookup.Alloc(c, args[0])
	if err != nil {
		return err
	}
	defer o.LimitWait(c)()
	ctx, cancel := follow.StopContext(c)
	defer cancel()
	q := c.Query(alloc.Namespace).WithContext(ctx)
	if o.NoShutdownDelay {
		q.Params = map[string]string{"no_shutdown_delay": "true"}
	}
	reply, err := c.Client.Allocations().Stop(&alloc.Allocation, q)
	if err != nil {
		return cli.Failf("Error stopping allocation: %w", err)
	}
	if o.Detach {
		c.Println(reply.EvalID)
		return nil
	}
	s := follow.Stop{Namespace: alloc.Namespace, JobID: alloc.JobID, AllocID: alloc.ID, EvalID: reply.EvalID, Index: reply.LastIndex}
	if err := follow.StopEval(c, s); err != nil {
		return err
	}
	return follow.Release(c, s)
}
