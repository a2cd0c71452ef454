package containers

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestDryRunSparesAContainerThatNoAllocationClaims(t *testing.T) {
	t.Parallel()
	engine := harness.Docker(t)
	n := startNode(t, engine, "gc {\ndangling_containers { dry_run = true }\n}")
	agent, task := n.Server(), engine.Task("trap exit TERM; sleep 300 & wait", "")
	n.Submit(harness.OneTask("old", "service", "", task))
	n.await("old", "running")
	agent.Kill()
	for _, lost := range []string{"server", "client/drover-client.db", "client/cluster-id"} {
		must.NoError(t, os.RemoveAll(filepath.Join(agent.DataDir(), lost)))
	}
	agent.Start()
	n.AwaitReady()

	// Nothing new starts before the node has dealt with what it found.
	n.Submit(harness.OneTask("new", "service", "", task))
	n.await("new", "running")
	must.Len(t, 2, engine.Containers())
	for _, c := range engine.Containers() {
		must.Eq(t, container.StateRunning, c.State)
	}
	must.StrContains(t, agent.Log(), "stays because of its driver's settings")
}
