package node

import (
	"slices"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/webui"
)

var nodeStatusCommand = &cli.Command{
	Name:      "node status",
	Aliases:   []string{"node-status"},
	Args:      "[<node>]",
	Synopsis:  "List nodes, or show the state of one",
	Complete:  cli.CompleteIDs(contexts.Nodes),
	OfferPage: webui.OfferFor("clients", contexts.Nodes),
	New:       func() cli.Runner { return new(nodeStatus) },
}

type nodeStatus struct {
	self, short, stats bool
	allocs, os, quiet  bool
	page               cli.PageFlags
	data               cli.DataFlags
}

func (o *nodeStatus) Flags(f *cli.FlagSet) {
	f.Bool(&o.self, "self", "Show the node that the agent itself runs.")
	f.Bool(&o.short, "short", "Leave out the node's events and resources.")
	f.Bool(&o.stats, "stats", "Show the node's use of resources in detail.")
	f.Bool(&o.allocs, "allocs", "In the list, count each node's running allocations.")
	f.Bool(&o.os, "os", "In the list, show each node's operating system.")
	f.Bool(&o.quiet, "quiet", "List only the nodes' IDs.")
	o.page.Flags(f)
	o.data.Flags(f)
	f.Verbose()
	f.UI()
}

func (o *nodeStatus) Run(c *cli.Call, args []string) error {
	switch {
	case o.self && len(args) > 0:
		return cli.Usagef("The -self flag cannot be used with a node ID")
	case o.self:
		id, err := localNodeID(c)
		if err != nil {
			return err
		}
		args = []string{id}
	case len(args) == 0:
		return o.list(c)
	}
	node, err := lookup.Node(c, args[0])
	if err != nil {
		return err
	}
	if o.data.Wanted() {
		return o.data.Print(c, node)
	}
	return o.print(c, node)
}

func (o *nodeStatus) list(c *cli.Call) error {
	if o.quiet && (c.Verbose() || o.data.Wanted()) {
		return cli.Failf("-quiet cannot be used with -verbose, -json or -t")
	}
	if o.stats {
		c.Warnf("The -stats flag has no effect without a node.")
	}
	q := o.page.Query(c)
	if o.os {
		q.Params["os"] = "true"
	}
	nodes, meta, err := c.Client.Nodes().List(q)
	switch {
	case err != nil:
		return cli.Failf("Error querying node status: %w", err)
	case o.data.Wanted():
		return o.data.Print(c, nodes)
	case o.quiet:
		for _, node := range nodes {
			c.Println(node.ID)
		}
		return nil
	case len(nodes) == 0:
		c.Println("No nodes registered")
	default:
		if err := o.printTable(c, nodes); err != nil {
			return err
		}
	}
	o.page.PrintNextPage(c, meta)
	return nil
}

func (o *nodeStatus) printTable(c *cli.Call, nodes []*api.NodeListStub) error {
	table := format.NewTable("ID|Node Pool|DC|Name|Class|OS|Address|Version|Drain|Eligibility|Status|Running Allocs|Description")
	table.ShowIf(o.os, "OS")
	table.ShowIf(c.Verbose(), "Address", "Version")
	table.ShowIf(o.allocs, "Running Allocs")
	table.ShowIf(slices.ContainsFunc(nodes, func(n *api.NodeListStub) bool { return n.StatusDescription != "" }), "Description")
	for _, n := range nodes {
		var running []*api.Allocation
		if o.allocs {
			allocs, err := nodeAllocs(c, n.ID)
			if err != nil {
				return err
			}
			running = runningAllocs(allocs)
		}
		table.Row(c.ID(n.ID), n.NodePool, n.Datacenter, n.Name, n.NodeClass, n.Attributes["os.name"], n.Address, n.Version,
			n.Drain, n.SchedulingEligibility, n.Status, len(running), n.StatusDescription)
	}
	c.Println(table.String())
	return nil
}

func nodeAllocs(c *cli.Call, nodeID string) ([]*api.Allocation, error) {
	allocs, _, err := c.Client.Nodes().Allocations(nodeID, c.Query(""))
	if err != nil {
		return nil, cli.Failf("Error querying node allocations: %w", err)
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

// localNodeID returns the ID of the node that the agent itself runs, for -self.
func localNodeID(c *cli.Call) (string, error) {
	self, err := c.Client.Agent().Self()
	if err != nil {
		return "", cli.Failf("Error querying agent info: %w", err)
	}
	id := self.Stats["client"]["node_id"]
	if id == "" {
		return "", cli.Failf("The agent at %s is not a client, so it has no node.", c.Client.Address())
	}
	return id, nil
}
