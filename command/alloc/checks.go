package alloc

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
)

var allocChecksCommand = &cli.Command{
	Name:     "alloc checks",
	Args:     "<allocation>",
	Synopsis: "Show the latest results of an allocation's service checks",
	Help:     "These are the checks of the nomad provider. Consul has the results of its own.",
	Complete: cli.CompleteIDs(contexts.Allocs),
	New:      func() cli.Runner { return new(allocChecks) },
}

type allocChecks struct{ data cli.DataFlags }

func (o *allocChecks) Flags(f *cli.FlagSet) {
	f.Verbose()
	o.data.Flags(f)
}

func (o *allocChecks) Run(c *cli.Call, args []string) error {
	alloc, err := lookup.Alloc(c, args[0])
	if err != nil {
		return err
	}
	checks, err := c.Client.Allocations().Checks(alloc.ID, c.Query(alloc.Namespace))
	if err != nil {
		return cli.Failf("Error querying allocation checks: %w", err)
	} else if o.data.Wanted() {
		return o.data.Print(c, checks)
	}
	c.Printf("Status of %d Nomad Service Checks", len(checks))
	for _, id := range slices.Sorted(maps.Keys(checks)) {
		check := checks[id]
		var p format.Pairs
		p.Add("ID", check.ID)
		p.Add("Name", check.Check)
		p.Add("Group", check.Group)
		p.Add("Task", cmp.Or(check.Task, "(group)"))
		p.Add("Service", check.Service)
		p.Add("Status", check.Status)
		if check.StatusCode != 0 {
			p.Add("StatusCode", check.StatusCode)
		}
		p.Add("Mode", check.Mode)
		p.Add("Timestamp", format.Time(time.Unix(check.Timestamp, 0)))
		p.Add("Output", strings.TrimSpace(check.Output))
		c.Println("\n" + p.String())
	}
	return nil
}
