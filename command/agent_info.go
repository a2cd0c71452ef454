package command

import (
	"maps"
	"slices"

	"github.com/drover/drover/command/format"
)

var _ = register[agentInfo](&command{
	name:     "agent-info",
	synopsis: "Show the counters of one agent",
})

type agentInfo struct{ data dataFlags }

func (o *agentInfo) flags(f *flagSet) { o.data.flags(f) }

func (o *agentInfo) run(c *call, _ []string) error {
	self, err := c.client.Agent().Self()
	if err != nil {
		return failf("Error querying agent info: %w", err)
	}
	if o.data.wanted() {
		return o.data.print(c, self)
	}
	for _, part := range slices.Sorted(maps.Keys(self.Stats)) {
		c.println(part)
		for _, name := range slices.Sorted(maps.Keys(self.Stats[part])) {
			c.printf("  %s = %s", name, format.Text(self.Stats[part][name]))
		}
	}
	return nil
}
