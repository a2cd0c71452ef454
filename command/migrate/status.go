package migrate

import (
	"slices"
	"strings"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/migrate/inplace"
	"github.com/drover/drover/internal/takeover"
)

var migrateStatusCommand = &cli.Command{
	Name:     "migrate status",
	Synopsis: "Show what is left of a takeover",
	Help: `It lists the servers and nodes that still run upstream, and the jobs that wait for them. The agent may be Drover's or upstream's.

		With ACLs it needs a token that may read nodes, and shows the jobs that the token may read. Upstream's agent needs a management token.
		It exits 0 whenever it could tell, also if machines are left.`,
	New: func() cli.Runner { return new(migrateStatus) },
}

type migrateStatus struct{ data cli.DataFlags }

func (o *migrateStatus) Flags(f *cli.FlagSet) {
	o.data.Flags(f)
	f.Verbose()
}

func (o *migrateStatus) Run(c *cli.Call, _ []string) error {
	status, err := inplace.Cluster{Client: c.Client, Config: *c.Config}.Status(c.Ctx)
	if err != nil {
		return cli.Failf("Error reading the takeover's status: %w", err)
	}
	// Lists are never null.
	status.Servers, status.Jobs = append([]string{}, status.Servers...), append([]takeover.Job{}, status.Jobs...)
	status.Nodes = append([]takeover.Node{}, status.Nodes...)
	slices.Sort(status.Servers)
	slices.SortStableFunc(status.Nodes, func(a, b takeover.Node) int { return strings.Compare(a.Name, b.Name) })
	if o.data.Wanted() {
		return o.data.Print(c, status)
	}
	c.Println(summaryOf(status))
	if status.Paused {
		c.Println(`The scheduler is paused. If "nomad migrate rollback" did that, put upstream's binary back once it has returned, or end it with -cancel.`)
	}
	if status.Leaderless {
		c.Println("Upstream has no leader, so this may be out of date. If servers have been swapped, ask one of those.")
	}
	if !status.Time.IsZero() {
		c.Println(`"nomad migrate takeover" was run at ` + format.Time(status.Time) + ".")
	}
	printLeft(c, status)
	return nil
}

func summaryOf(status *takeover.Status) string {
	const swap = "Install Drover and restart the agent on each machine below, servers first."
	switch status.Stage {
	case takeover.Unmarked:
		return `This agent is upstream's, and no takeover has begun. To begin one, run "nomad migrate takeover" on a server.`
	case takeover.Marked:
		return "This agent is upstream's, and its cluster is ready for the takeover. " + swap
	case takeover.Waiting:
		return "This server runs Drover, and waits for " + format.Text(status.WaitingFor) + "."
	case takeover.Swapping:
		return "Drover has taken over, and some machines are left. " + swap
	case takeover.Done:
		return "The takeover is done: Drover runs on every machine."
	case takeover.None:
		return "This cluster runs Drover, and was not taken over from upstream."
	}
	return "The takeover is at the stage " + format.Text(string(status.Stage)) + "."
}

func printLeft(c *cli.Call, status *takeover.Status) {
	servers := format.NewTable("Name")
	for _, name := range status.Servers {
		servers.Row(name)
	}
	nodes := format.NewTable("ID|Name|Allocations|Drain")
	for _, node := range status.Nodes {
		nodes.Row(c.ID(node.ID), node.Name, node.Allocations, node.Draining)
	}
	jobs := format.NewTable("ID|Namespace|Waiting For")
	for _, job := range status.Jobs {
		jobs.Row(job.ID, job.Namespace, job.WaitingFor)
	}
	section := func(title string, table *format.Table) {
		if !table.Empty() {
			c.Println("\n" + c.Paint(cli.Bold, title) + "\n" + table.String())
		}
	}
	section("Servers Not Swapped", servers)
	section("Nodes Not Swapped", nodes)
	section("Jobs That Wait", jobs)
	if status.Stage == takeover.Swapping && !nodes.Empty() {
		c.Println("\n" + `If a node's machine is gone for good, "nomad node purge" has its allocations replaced.`)
	}
}
