package command

import (
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("node", "Examine and control client nodes")

var _ = register[nodeStatus](&command{
	name:     "node status",
	aliases:  []string{"node-status"},
	args:     "[<node>]",
	synopsis: "List nodes, or show the state of one",
	complete: completeIDs(contexts.Nodes),
})

type nodeStatus struct {
	self, short, stats bool
	allocs, os, quiet  bool
	page               pageFlags
	data               dataFlags
}

func (o *nodeStatus) flags(f *flagSet) {
	f.bool(&o.self, "self", "Show the node that the agent itself runs.")
	f.bool(&o.short, "short", "Leave out the node's events and resources.")
	f.bool(&o.stats, "stats", "Show the node's use of resources in detail.")
	f.bool(&o.allocs, "allocs", "In the list, count each node's running allocations.")
	f.bool(&o.os, "os", "In the list, show each node's operating system.")
	f.bool(&o.quiet, "quiet", "List only the nodes' IDs.")
	o.page.flags(f)
	o.data.flags(f)
	f.verbose()
	f.ui()
}

func (o *nodeStatus) run(c *call, args []string) error {
	switch {
	case o.self && len(args) > 0:
		return usagef("The -self flag cannot be used with a node ID")
	case o.self:
		id, err := c.localNodeID()
		if err != nil {
			return err
		}
		args = []string{id}
	case len(args) == 0:
		return o.list(c)
	}
	node, err := c.findNode(args[0])
	if err != nil {
		return err
	}
	if o.data.wanted() {
		return o.data.print(c, node)
	}
	return o.print(c, node)
}

func (o *nodeStatus) list(c *call) error {
	if o.quiet && (c.verbose() || o.data.wanted()) {
		return failf("-quiet cannot be used with -verbose, -json or -t")
	}
	if o.stats {
		c.warnf("The -stats flag has no effect without a node.")
	}
	q := o.page.query(c)
	if o.os {
		q.Params["os"] = "true"
	}
	nodes, meta, err := c.client.Nodes().List(q)
	switch {
	case err != nil:
		return failf("Error querying node status: %w", err)
	case o.data.wanted():
		return o.data.print(c, nodes)
	case o.quiet:
		for _, node := range nodes {
			c.println(node.ID)
		}
		return nil
	case len(nodes) == 0:
		c.println("No nodes registered")
	default:
		if err := o.printTable(c, nodes); err != nil {
			return err
		}
	}
	o.page.printNextPage(c, meta)
	return nil
}

func (o *nodeStatus) printTable(c *call, nodes []*api.NodeListStub) error {
	table := format.NewTable("ID|Node Pool|DC|Name|Class|OS|Address|Version|Drain|Eligibility|Status|Running Allocs")
	table.ShowIf(o.os, "OS")
	table.ShowIf(c.verbose(), "Address", "Version")
	table.ShowIf(o.allocs, "Running Allocs")
	for _, n := range nodes {
		var running []*api.Allocation
		if o.allocs {
			allocs, err := c.nodeAllocs(n.ID)
			if err != nil {
				return err
			}
			running = runningAllocs(allocs)
		}
		table.Row(c.id(n.ID), n.NodePool, n.Datacenter, n.Name, n.NodeClass, n.Attributes["os.name"], n.Address, n.Version,
			n.Drain, n.SchedulingEligibility, n.Status, len(running))
	}
	c.println(table.String())
	return nil
}

func (c *call) nodeAllocs(nodeID string) ([]*api.Allocation, error) {
	allocs, _, err := c.client.Nodes().Allocations(nodeID, c.query(""))
	if err != nil {
		return nil, failf("Error querying node allocations: %w", err)
	}
	return allocs, nil
}

func runningAllocs(allocs []*api.Allocation) (running []*api.Allocation) {
	for _, a := range allocs {
		if a.ClientStatus == api.AllocClientStatusRunning {
			running = append(running, a)
		}
	}
	return running
}
