package operator

import (
	"github.com/drover/drover/command/internal/cli"
)

var systemGCCommand = &cli.Command{
	Name:     "system gc",
	Synopsis: "Collect garbage now",
	Help:     "Deletes the jobs, evaluations, allocations, deployments and nodes that have ended, whatever their age.",
	New:      func() cli.Runner { return new(systemGC) },
}

type systemGC struct{}

func (*systemGC) Flags(*cli.FlagSet) {}

func (*systemGC) Run(c *cli.Call, _ []string) error {
	if err := c.Client.System().GarbageCollect(); err != nil {
		return cli.Failf("Error running system garbage-collection: %w", err)
	}
	return nil
}

var systemReconcileCommand = &cli.Command{
	Name:     "system reconcile summaries",
	Synopsis: "Ask the servers to recount job summaries",
	Help:     "Drover's servers update a summary in the same write as its allocations, so this leaves them nothing to do.",
	New:      func() cli.Runner { return new(systemReconcile) },
}

type systemReconcile struct{}

func (*systemReconcile) Flags(*cli.FlagSet) {}

func (*systemReconcile) Run(c *cli.Call, _ []string) error {
	if err := c.Client.System().ReconcileSummaries(); err != nil {
		return cli.Failf("Error running system summary reconciliation: %w", err)
	}
	return nil
}
