package command

import (
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
)

// nodeSwitch holds the flags of a command that turns something on or off for one node.
type nodeSwitch struct{ enable, disable, self bool }

func (s *nodeSwitch) flags(f *flagSet, enableHelp, disableHelp string) {
	f.bool(&s.enable, "enable", enableHelp)
	f.bool(&s.disable, "disable", disableHelp)
	f.bool(&s.self, "self", "Act on the node that the agent itself runs.")
}

func (s *nodeSwitch) node(c *call, args []string) (*api.Node, error) {
	switch {
	case s.self && len(args) > 0:
		return nil, usagef("The -self flag cannot be used with a node ID")
	case len(args) > 0:
		return c.findNode(args[0])
	case !s.self:
		return nil, usagef("Node ID must be specified if -self isn't being used")
	}
	id, err := c.localNodeID()
	if err != nil {
		return nil, err
	}
	return c.findNode(id)
}

var _ = register[nodeEligibility](&command{
	name:     "node eligibility",
	args:     "[<node>]",
	synopsis: "Open or close a node to new allocations",
	help:     `What runs on the node stays there. To move it, use "node drain".`,
	complete: completeIDs(contexts.Nodes),
})

type nodeEligibility struct{ nodeSwitch }

func (o *nodeEligibility) flags(f *flagSet) {
	o.nodeSwitch.flags(f, "Let the node take new allocations.", "Keep new allocations off the node.")
}

func (o *nodeEligibility) run(c *call, args []string) error {
	if o.enable == o.disable {
		return usagef("Either the '-enable' or '-disable' flag must be set")
	}
	node, err := o.node(c, args)
	if err != nil {
		return err
	}
	if _, err := c.client.Nodes().ToggleEligibility(node.ID, o.enable, c.write("")); err != nil {
		return failf("Error updating scheduling eligibility: %w", err)
	}
	state := api.NodeSchedulingIneligible
	if o.enable {
		state = api.NodeSchedulingEligible
	}
	c.printf("Node %q scheduling eligibility set: %s for scheduling", node.ID, state)
	return nil
}
