package everyday

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const shortHeartbeats = `server {
	min_heartbeat_ttl = "2s"
	heartbeat_grace   = "4s"
}`

// cutOff runs a job on one client, adds a second, and freezes the first one's agent. Its task runs on.
func cutOff(t *testing.T, group string) (c *harness.Cluster, silent *harness.Agent, original harness.Event) {
	c = harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ServerConfig: shortHeartbeats})
	original = probeJob{Probe: probeNamed("web"), group: group}.start(c, 1)[0]
	c.AddClient("")
	silent = c.Agent(original.Node)
	silent.Pause()
	return c, silent, original
}

func awaitClientStatus(t *testing.T, c *harness.Cluster, started harness.Event, status string) {
	t.Helper()
	c.Await("the allocation on "+started.Node+" to be "+status, func() bool {
		return readAllocation(t, c, started.Alloc).ClientStatus == status
	})
}

func TestLostNodeIsReplacedAndStopsItsCopyOnReturn(t *testing.T) {
	t.Parallel()
	c, silent, original := cutOff(t, "")
	nodes := subscribe(t, c.Server(), "*", 0, api.TopicNode)
	down := awaitPayload(nodes, "NodeStreamEvent", (*api.Event).Node, func(n *api.Node) bool { return n.Status == api.NodeStatusDown })
	must.Eq(t, silent.Name, down.Name)
	replacement := c.AwaitEvents(2, "web", harness.Started)[1]
	must.NotEq(t, original.Node, replacement.Node)
	awaitClientStatus(t, c, original, api.AllocClientStatusLost)
	must.Eq(t, original.Alloc, readAllocation(t, c, replacement.Alloc).PreviousAllocation)

	silent.Resume()
	silent.AwaitNode(api.NodeStatusReady)
	awaitGone(c, original)
	must.Eq(t, []int{replacement.PID}, c.Journal().Alive().PIDs())
}

func TestDisconnectReconciles(t *testing.T) {
	t.Parallel()
	for _, strategy := range []string{"keep_original", "keep_replacement", "longest_running"} {
		t.Run(strategy, func(t *testing.T) {
			t.Parallel()
			c, silent, original := cutOff(t, "disconnect {\nlost_after = \"1h\"\nreconcile = \""+strategy+"\"\n}")
			silent.AwaitNode(api.NodeStatusDisconnected)
			awaitClientStatus(t, c, original, api.AllocClientStatusUnknown)
			replacement := c.AwaitEvents(2, "web", harness.Started)[1]
			awaitClientStatus(t, c, replacement, api.AllocClientStatusRunning)

			silent.Resume()
			kept, dropped := original, replacement
			if strategy == "keep_replacement" {
				kept, dropped = replacement, original
			}
			awaitClientStatus(t, c, dropped, api.AllocClientStatusComplete)
			awaitClientStatus(t, c, kept, api.AllocClientStatusRunning)
			must.Eq(t, []int{kept.PID}, c.Journal().Alive().PIDs())
		})
	}
}

func TestDisconnectWithoutReplacement(t *testing.T) {
	t.Parallel()
	c, silent, original := cutOff(t, "disconnect {\nlost_after = \"1h\"\nreplace = false\n}")
	awaitClientStatus(t, c, original, api.AllocClientStatusUnknown)
	silent.Resume()
	awaitClientStatus(t, c, original, api.AllocClientStatusRunning)
	allocs, _, err := c.API().Jobs().Allocations("web", true, nil)
	must.NoError(t, err)
	must.Len(t, 1, allocs)
	must.True(t, original.Alive())
}

func TestDisconnectedAllocationIsLostInTheEnd(t *testing.T) {
	t.Parallel()
	c, silent, original := cutOff(t, `disconnect { lost_after = "3s" }`)
	awaitClientStatus(t, c, original, api.AllocClientStatusLost)
	silent.AwaitNode(api.NodeStatusDown)
	replacement := c.AwaitEvents(2, "web", harness.Started)[1]
	silent.Resume()
	awaitGone(c, original)
	must.Eq(t, []int{replacement.PID}, c.Journal().Alive().PIDs())
}

func TestStopOnClientAfter(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ServerConfig: shortHeartbeats})
	other := probeJob{Probe: probeNamed("other")}.start(c, 1)[0]
	fenced := probeJob{Probe: probeNamed("fenced"), group: `disconnect { stop_on_client_after = "3s" }`}.start(c, 1)[0]
	c.Server().Kill()
	awaitGone(c, fenced)
	must.True(t, other.Alive())
}
