package operator

import (
	"maps"
	"slices"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

var agentInfoCommand = &cli.Command{
	Name:     "agent-info",
	Synopsis: "Show the counters of one agent",
	New:      func() cli.Runner { return new(agentInfo) },
}

type agentInfo struct{ data cli.DataFlags }

func (o *agentInfo) Flags(f *cli.FlagSet) { o.data.Flags(f) }

func (o *agentInfo) Run(c *cli.Call, _ []string) error {
	self, err := c.Client.Agent().Self()
	if err != nil {
		return cli.Failf("Error querying agent info: %w", err)
	}
	if o.data.Wanted() {
		return o.data.Print(c, self)
	}
	for _, part := range slices.Sorted(maps.Keys(self.Stats)) {
		c.Println(part)
		for _, name := range slices.Sorted(maps.Keys(self.Stats[part])) {
			c.Printf("  %s = %s", name, format.Text(self.Stats[part][name]))
		}
	}
	return nil
}
