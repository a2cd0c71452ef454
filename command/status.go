package command

import (
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/show"
	"github.com/drover/drover/command/internal/webui"
)

var statusCommand = &cli.Command{
	Name:      "status",
	Args:      "[<identifier>]",
	Synopsis:  "Show the state of whatever has an ID",
	Help:      "The identifier is the ID, or its start, of a job, allocation, evaluation, deployment or node. Without one, jobs are listed.",
	Complete:  cli.CompleteIDs(contexts.All),
	OfferPage: webui.OfferFor("jobs", contexts.All),
	New:       func() cli.Runner { return new(status) },
}

type status struct{}

func (*status) Flags(f *cli.FlagSet) {
	f.Verbose()
	f.UI()
}

func (*status) Run(c *cli.Call, args []string) error {
	if len(args) == 0 {
		return c.Delegate("job status")
	}
	kind, id, err := lookup.Any(c, args[0])
	if err != nil {
		return err
	}
	if kind == contexts.Deployments {
		d, _, err := c.Client.Deployments().Info(id, c.Query(""))
		if err != nil {
			return cli.Failf("Error retrieving deployment: %w", err)
		}
		c.Println(show.Deployment(c, d))
		return nil
	}
	name, known := map[contexts.Context]string{
		contexts.Jobs:       "job status",
		contexts.Allocs:     "alloc status",
		contexts.Evals:      "eval status",
		contexts.Nodes:      "node status",
		contexts.Namespaces: "namespace status",
		contexts.NodePools:  "node pool info",
		contexts.Plugins:    "plugin status",
		contexts.Volumes:    "volume status",
	}[kind]
	if !known {
		return cli.Failf("Unable to show %q, which is among the %s", id, kind)
	}
	return c.Delegate(name, id)
}
