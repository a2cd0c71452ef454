package node

import (
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/lookup"
)

var nodePurgeCommand = &cli.Command{
	Name:     "node purge",
	Args:     "<node>",
	Synopsis: "Forget a node whose machine is gone",
	Help: `Its allocations count as lost and are replaced at once. Nothing stops them, so if the machine still works they run twice.
		A client that is running registers again.

		After a takeover, this is the way to give up a node that has died before it was swapped to Drover.`,
	Complete: cli.CompleteIDs(contexts.Nodes),
	New:      func() cli.Runner { return new(nodePurge) },
}

type nodePurge struct{}

func (*nodePurge) Flags(*cli.FlagSet) {}

func (*nodePurge) Run(c *cli.Call, args []string) error {
	node, err := lookup.Node(c, args[0])
	if err != nil {
		return err
	}
	if _, err := c.Client.Raw().Write("/v1/node/"+node.ID+"/purge", nil, new(api.NodePurgeResponse), c.Write("")); err != nil {
		return cli.Failf("Error purging the node: %w", err)
	}
	c.Printf("Node %q purged", node.ID)
	return nil
}
