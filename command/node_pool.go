package command

import (
	"cmp"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("node pool", "Manage node pools, which set nodes aside for certain jobs")

func (c *call) nodePools() namedKind[*api.NodePool] {
	return namedKind[*api.NodePool]{
		noun:     "node pool",
		list:     c.client.NodePools().List,
		describe: func(p *api.NodePool) (string, string) { return p.Name, p.Description },
	}
}

// listFlags are the flags of a command that prints one page of a list.
type listFlags struct {
	page pageFlags
	data dataFlags
}

func (l *listFlags) flags(f *flagSet) {
	l.page.flags(f)
	l.data.flags(f)
}

func printPage[T any](c *call, l *listFlags, noun string, list func(*api.QueryOptions) ([]T, *api.QueryMeta, error), table func([]T) string) error {
	items, meta, err := list(l.page.query(c))
	switch {
	case err != nil:
		return failf("Error querying %ss: %w", noun, err)
	case l.data.wanted():
		return l.data.print(c, items)
	case len(items) == 0:
		c.printf("No %ss", noun)
	default:
		c.println(table(items))
	}
	l.page.printNextPage(c, meta)
	return nil
}

// printMembers is printPage for what a pool holds.
func printMembers[T any](c *call, l *listFlags, prefix, noun string, list func(string, *api.QueryOptions) ([]T, *api.QueryMeta, error), table func([]T) string) error {
	pool, err := c.nodePools().find(c, prefix)
	if err != nil {
		return err
	}
	return printPage(c, l, noun, func(q *api.QueryOptions) ([]T, *api.QueryMeta, error) { return list(pool.Name, q) }, table)
}

var _ = register[nodePoolList](&command{name: "node pool list", synopsis: "List node pools"})

type nodePoolList struct{ listFlags }

func (o *nodePoolList) run(c *call, _ []string) error {
	pools := c.nodePools()
	return printPage(c, &o.listFlags, pools.noun, pools.list, pools.table)
}

var _ = register[nodePoolJobs](&command{
	name:     "node pool jobs",
	args:     "<node-pool>",
	synopsis: "List the jobs in a node pool",
	complete: completeIDs(contexts.NodePools),
})

type nodePoolJobs struct{ listFlags }

func (o *nodePoolJobs) run(c *call, args []string) error {
	return printMembers(c, &o.listFlags, args[0], "job", c.client.NodePools().ListJobs, c.jobTable)
}

var _ = register[nodePoolNodes](&command{
	name:     "node pool nodes",
	args:     "<node-pool>",
	synopsis: "List the nodes in a node pool",
	complete: completeIDs(contexts.NodePools),
})

type nodePoolNodes struct{ listFlags }

func (o *nodePoolNodes) flags(f *flagSet) {
	o.listFlags.flags(f)
	f.verbose()
}

func (o *nodePoolNodes) run(c *call, args []string) error {
	return printMembers(c, &o.listFlags, args[0], "node", c.client.NodePools().ListNodes, c.nodeTable)
}

var _ = register[nodePoolInfo](&command{
	name:     "node pool info",
	args:     "<node-pool>",
	synopsis: "Show a node pool",
	complete: completeIDs(contexts.NodePools),
})

type nodePoolInfo struct{ dataFlags }

func (o *nodePoolInfo) run(c *call, args []string) error {
	pool, err := c.nodePools().find(c, args[0])
	if err != nil {
		return err
	}
	if o.wanted() {
		return o.print(c, pool)
	}
	var basics, scheduler format.Pairs
	basics.Add("Name", pool.Name)
	basics.Add("Description", pool.Description)
	if pool.NodeIdentityTTL > 0 {
		basics.Add("Node Identity TTL", pool.NodeIdentityTTL)
	}
	if settings := pool.SchedulerConfiguration; settings != nil {
		scheduler.Add("Scheduler Algorithm", settings.SchedulerAlgorithm)
		if enabled := settings.MemoryOversubscriptionEnabled; enabled != nil {
			scheduler.Add("Memory Oversubscription Enabled", *enabled)
		}
	}
	c.println(basics.String())
	c.section("Metadata", cmp.Or(metaText(pool.Meta), "No metadata"))
	c.section("Scheduler Configuration", cmp.Or(scheduler.String(), "No scheduler configuration"))
	return nil
}
