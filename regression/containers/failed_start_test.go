package containers

import (
	"os"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// With a user namespace podman sets up the network last, when the container has a PID.
func TestPodmanStartThatFailsLateEnds(t *testing.T) {
	t.Parallel()
	if ranges, _ := os.ReadFile("/etc/subuid"); !strings.Contains(string(ranges), "containers:") {
		harness.NeedsNewEngines(t, "IDs for containers in /etc/subuid")
	}
	engine := harness.Podman(t)
	n := startNode(t, engine, "")
	n.Submit(harness.OneTask("first", "service", "", engine.Task("trap exit TERM; sleep 300 & wait", "")))
	first := n.await("first", "running")
	taken := engine.Containers()[0].NetworkSettings.Networks["podman"].IPAddress.String()

	n.Submit(harness.OneTask("second", "service", "", engine.Task("sleep 300", "userns = \"auto\"\nipv4_address = \""+taken+"\"")))
	second := n.await("second", "failed")
	must.StrContains(t, n.events(second), taken)
	n.MustRun("job", "stop", "second")
	must.Len(t, 1, engine.Containers())
	n.stop("first", first)
}
