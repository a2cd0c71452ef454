package node

import (
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/lookup"
)

// toggleFlags are the flags of a command that turns something on or off for one node.
type toggleFlags struct{ enable, disable, self bool }

func (s *toggleFlags) Flags(f *cli.FlagSet, enableHelp, disableHelp string) {
	f.Bool(&s.enable, "enable", enableHelp)
	f.Bool(&s.disable, "disable", disableHelp)
	f.Bool(&s.self, "self", "Act on the node that the agent itself runs.")
}

func (s *toggleFlags) node(c *cli.Call, args []string) (*api.Node, error) {
	switch {
	case s.self && len(args) > 0:
		return nil, cli.Usagef("The -self flag cannot be used with a node ID")
	case len(args) > 0:
		return lookup.Node(c, args[0])
	case !s.self:
		return nil, cli.Usagef("Node ID must be specified if -self isn't being used")
	}
	id, err := localNodeID(c)
	if err != nil {
		return nil, err
	}
	return lookup.Node(c, id)
}

var nodeEligibilityCommand = &cli.Command{
	Name:     "node eligibility",
	Args:     "[<node>]",
	Synopsis: "Open or close a node to new allocations",
	Help:     `What runs on the node stays there. To move it, use "node drain".`,
	Complete: cli.CompleteIDs(contexts.Nodes),
	New:      func() cli.Runner { return new(nodeEligibility) },
}

type nodeEligibility struct{ toggleFlags }

func (o *nodeEligibility) Flags(f *cli.FlagSet) {
	o.toggleFlags.Flags(f, "Let the node take new allocations.", "Keep new allocations off the node.")
}

func (o *nodeEligibility) Run(c *cli.Call, args []string) error {
	if o.enable == o.disable {
		return cli.Usagef("Either the '-enable' or '-disable' flag must be set")
	}
	node, err := o.node(c, args)
	if err != nil {
		return err
	}
	if _, err := c.Client.Nodes().ToggleEligibility(node.ID, o.enable, c.Write("")); err != nil {
		return cli.Failf("Error updating scheduling eligibility: %w", err)
	}
	state := api.NodeSchedulingIneligible
	if o.enable {
		state = api.NodeSchedulingEligible
	}
	c.Printf("Node %q scheduling eligibility set: %s for scheduling", node.ID, state)
	return nil
}
