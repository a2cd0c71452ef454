package containers

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestContainersAreFoundWhenRecordsAreLost(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *harness.Engine) {
		n := startNode(t, engine, "")
		agent := n.Server()
		n.Submit(harness.OneTask("web", "service", "", engine.Task("trap exit INT TERM; sleep 1000 & wait", "")))
		alloc := n.await("web", "running")
		for _, lost := range [][]string{{"drover-client.db"}, {"drover-client.db", engine.Driver + "/mark.json"}} {
			agent.Kill()
			for _, name := range lost {
				must.NoError(t, os.Remove(filepath.Join(agent.DataDir(), "client", name)))
			}
			agent.Start()
			old := alloc
			n.Await("a replacement", func() bool { alloc = n.await("web", "running"); return alloc != old })
			must.Len(t, 1, engine.Containers())
		}
		n.MustRun("job", "stop", "web")
		must.SliceEmpty(t, engine.Containers())
	})
}
