package command

var (
	_ = registerGroup("system", "Run the cluster's housekeeping")
	_ = registerGroup("system reconcile", "Bring derived state up to date")
)

var _ = register[systemGC](&command{
	name:     "system gc",
	synopsis: "Collect garbage now",
	help:     "Deletes the jobs, evaluations, allocations, deployments and nodes that have ended, whatever their age.",
})

type systemGC struct{}

func (*systemGC) flags(*flagSet) {}

func (*systemGC) run(c *call, _ []string) error {
	if err := c.client.System().GarbageCollect(); err != nil {
		return failf("Error running system garbage-collection: %w", err)
	}
	return nil
}

var _ = register[systemReconcile](&command{
	name:     "system reconcile summaries",
	synopsis: "Ask the servers to recount job summaries",
	help:     "Drover's servers update a summary in the same write as its allocations, so only upstream's need this.",
})

type systemReconcile struct{}

func (*systemReconcile) flags(*flagSet) {}

func (*systemReconcile) run(c *call, _ []string) error {
	if err := c.client.System().ReconcileSummaries(); err != nil {
		return failf("Error running system summary reconciliation: %w", err)
	}
	return nil
}
