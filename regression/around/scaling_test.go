package around

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestAGroupMayBeScaledOntoTheVolumeThatItsCanaryWouldNeed(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 2})
	create := func(name string, node *harness.Agent) {
		c.MustRun("volume", "create", c.File("v.hcl", fmt.Sprintf(
			"type = \"host\"\nname = %q\nnode_id = %q\ncapability {\naccess_mode = \"single-node-single-writer\"\nattachment_mode = \"file-system\"\n}",
			name, node.AwaitNode(api.NodeStatusReady).ID)))
	}
	for _, node := range c.Clients() {
		create("db", node)
		// A longer name adds no room.
		create("db-2", node)
	}
	file := func(count int) string {
		return c.JobFile(harness.OneTask("db", "service", hostVolume("db")+fmt.Sprintf("count = %d\nupdate {\ncanary = 1\nmin_healthy_time = \"10ms\"\n}", count),
			c.Probe(harness.Probe{Name: "db"})))
	}
	c.MustRun("job", "run", file(1))
	// A scaling places no canary.
	c.MustRun("job", "scale", "db", "2")
	starts := c.AwaitEvents(2, "db", harness.Started)
	must.NotEq(t, starts[0].Node, starts[1].Node)
	must.StrContains(t, c.Run("job", "run", file(2)).Stderr, "could never mount it")
}
