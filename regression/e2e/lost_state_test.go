package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestClientThatLosesItsStateNeverRunsTwoCopies(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Combined: 1})
	agent := c.Server()
	state := filepath.Join(agent.DataDir(), "client")
	c.Submit(`job "web" {
		update { max_parallel = 0 }
		task "main" {
			restart { delay = "10ms" }
			` + c.Probe(harness.Probe{Name: "web"}) + `
		}
	}`)
	c.Submit(harness.OneTask("work", "batch", "", c.Probe(harness.Probe{Name: "work", Gate: "finish"})))
	work := c.AwaitAllocs(1, "work", "running")[0]
	c.AwaitEvent("web", harness.Started)

	agent.Kill()
	database := filepath.Join(state, "drover-client.db")
	must.NoError(t, os.Truncate(database, 8192))
	agent.Launch()
	must.Eq(t, 1, agent.Wait())
	must.StrContains(t, agent.Log(), database+" is damaged")
	must.NoError(t, os.Remove(database))
	agent.Start()
	c.AwaitEvents(2, "web", harness.Started)
	c.Open("finish")
	must.Eq(t, work.ID, c.AwaitAllocs(1, "work", "complete")[0].ID)
	must.Len(t, 1, c.Journal().Find("work", harness.Started))

	for i, lost := range []string{filepath.Join(state, "keeper"), state} {
		c.AwaitAllocs(1, "web", "running")
		agent.Kill()
		must.NoError(t, os.RemoveAll(lost))
		agent.Start()
		if lost == state {
			// It is a new node, and the old one would be declared down in time.
			old := c.AwaitAllocs(1, "web", "running")[0].NodeID
			c.Await("the old node to be purged", func() bool { _, _, err := c.API().Nodes().Purge(old, nil); return err == nil })
		}
		c.AwaitEvents(3+i, "web", harness.Started)
	}
	starts := c.Journal().Find("web", harness.Started)
	for i, start := range starts[1:] {
		must.False(t, start.Overlaps(starts[i]), must.Sprint(start))
	}
	c.Run("job", "stop", "-detach", "web")
	c.Await("the last copy to end", func() bool { return len(c.Journal().Alive()) == 0 })
}
