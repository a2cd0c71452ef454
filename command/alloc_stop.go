package command

import "github.com/hashicorp/nomad/api/contexts"

var _ = register[allocStop](&command{
	name:     "alloc stop",
	args:     "<allocation>",
	synopsis: "Stop an allocation, so that it is replaced",
	help: `Returns once the allocation is released: its tasks have exited, its poststop tasks
		have run, and its ports are free. It does not wait for the replacement.

		Exits 1 if the node stops answering, if -timeout passes, or on Ctrl-C. The stop
		stays in force in each case.`,
	complete: completeIDs(contexts.Allocs),
})

type allocStop struct{ stopFlags }

func (o *allocStop) run(c *call, args []string) error {
	if err := o.check(); err != nil {
		return err
	}
	alloc, err := c.findAlloc(args[0])
	if err != nil {
		return err
	}
	defer o.bound(c)()
	ctx, cancel := c.stopContext()
	defer cancel()
	q := c.query(alloc.Namespace).WithContext(ctx)
	if o.noShutdownDelay {
		q.Params = map[string]string{"no_shutdown_delay": "true"}
	}
	reply, err := c.client.Allocations().Stop(&alloc.Allocation, q)
	if err != nil {
		return failf("Error stopping allocation: %w", err)
	}
	if o.detach {
		c.println(reply.EvalID)
		return nil
	}
	s := stop{namespace: alloc.Namespace, jobID: alloc.JobID, allocID: alloc.ID, evalID: reply.EvalID, index: reply.LastIndex}
	if err := c.followStopEval(s); err != nil {
		return err
	}
	return c.awaitRelease(s)
}
