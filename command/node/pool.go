package node

import (
	"cmp"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/show"
)

func nodePoolKind(c *cli.Call) lookup.NamedKind[*api.NodePool] {
	return lookup.NamedKind[*api.NodePool]{
		Noun:     "node pool",
		List:     c.Client.NodePools().List,
		Describe: func(p *api.NodePool) (string, string) { return p.Name, p.Description },
	}
}

// listFlags are the flags of a command that prints one page of a list.
type listFlags struct {
	page cli.PageFlags
	data cli.DataFlags
}

func (l *listFlags) Flags(f *cli.FlagSet) {
	l.page.Flags(f)
	l.data.Flags(f)
}

func printPage[T any](c *cli.Call, l *listFlags, noun string, list func(*api.QueryOptions) ([]T, *api.QueryMeta, error), table func(*cli.Call, []T) string) error {
	items, meta, err := list(l.page.Query(c))
	switch {
	case err != nil:
		return cli.Failf("Error querying %ss: %w", noun, err)
	case l.data.Wanted():
		return l.data.Print(c, items)
	case len(items) == 0:
		c.Printf("No %ss", noun)
	default:
		c.Println(table(c, items))
	}
	l.page.PrintNextPage(c, meta)
	return nil
}

// printMembers is printPage for the jobs or nodes of a pool.
func printMembers[T any](c *cli.Call, l *listFlags, prefix, noun string, list func(string, *api.QueryOptions) ([]T, *api.QueryMeta, error), table func(*cli.Call, []T) string) error {
	pool, err := nodePoolKind(c).Find(c, prefix)
	if err != nil {
		return err
	}
	return printPage(c, l, noun, func(q *api.QueryOptions) ([]T, *api.QueryMeta, error) { return list(pool.Name, q) }, table)
}

var nodePoolListCommand = &cli.Command{
	Name:     "node pool list",
	Synopsis: "List node pools",
	New:      func() cli.Runner { return new(nodePoolList) },
}

type nodePoolList struct{ listFlags }

func (o *nodePoolList) Run(c *cli.Call, _ []string) error {
	pools := nodePoolKind(c)
	return printPage(c, &o.listFlags, pools.Noun, pools.List, pools.Table)
}

var nodePoolJobsCommand = &cli.Command{
	Name:     "node pool jobs",
	Args:     "<node-pool>",
	Synopsis: "List the jobs in a node pool",
	Complete: cli.CompleteIDs(contexts.NodePools),
	New:      func() cli.Runner { return new(nodePoolJobs) },
}

type nodePoolJobs struct{ listFlags }

func (o *nodePoolJobs) Run(c *cli.Call, args []string) error {
	return printMembers(c, &o.listFlags, args[0], "job", c.Client.NodePools().ListJobs, show.JobTable)
}

var nodePoolNodesCommand = &cli.Command{
	Name:     "node pool nodes",
	Args:     "<node-pool>",
	Synopsis: "List the nodes in a node pool",
	Complete: cli.CompleteIDs(contexts.NodePools),
	New:      func() cli.Runner { return new(nodePoolNodes) },
}

type nodePoolNodes struct{ listFlags }

func (o *nodePoolNodes) Flags(f *cli.FlagSet) {
	o.listFlags.Flags(f)
	f.Verbose()
}

func (o *nodePoolNodes) Run(c *cli.Call, args []string) error {
	return printMembers(c, &o.listFlags, args[0], "node", c.Client.NodePools().ListNodes, show.NodeTable)
}

var nodePoolInfoCommand = &cli.Command{
	Name:     "node pool info",
	Args:     "<node-pool>",
	Synopsis: "Show a node pool",
	Complete: cli.CompleteIDs(contexts.NodePools),
	New:      func() cli.Runner { return new(nodePoolInfo) },
}

type nodePoolInfo struct{ cli.DataFlags }

func (o *nodePoolInfo) Run(c *cli.Call, args []string) error {
	pool, err := nodePoolKind(c).Find(c, args[0])
	if err != nil {
		return err
	}
	if o.Wanted() {
		return o.Print(c, pool)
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
	c.Println(basics.String())
	c.Section("Metadata", cmp.Or(format.PairsOf(pool.Meta).String(), "No metadata"))
	c.Section("Scheduler Configuration", cmp.Or(scheduler.String(), "No scheduler configuration"))
	return nil
}
