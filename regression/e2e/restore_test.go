package e2e

import (
	"os"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestBackupRebuildsALostServerUnderRunningTasks(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1})
	run := func(name string) harness.Event {
		c.Submit(`job "` + name + `" {
			update { max_parallel = 0 }
			reschedule { delay = "5s" }
			task "main" {
				` + c.Probe(harness.Probe{Name: name}) + `
			}
		}`)
		c.AwaitAllocs(1, name, "running")
		return c.AwaitEvent(name, harness.Started)
	}
	kept := run("kept")
	run("stopped")
	run("collected")
	c.MustRun("operator", "snapshot", "save", "backup.snap")
	c.MustRun("job", "stop", "collected")
	_, err := c.Agent("client1").API().Raw().Write("/v1/client/gc", nil, nil, nil)
	must.NoError(t, err)
	c.MustRun("job", "stop", "stopped")
	later := run("later")

	server := c.Server()
	server.Kill()
	must.NoError(t, os.RemoveAll(server.DataDir()))
	server.Start()
	c.Leader()
	c.MustRun("operator", "snapshot", "restore", "backup.snap")

	c.Await("the task that the backup lacks to end", func() bool { return !later.Alive() })
	c.AwaitEvents(2, "stopped", harness.Started)
	c.AwaitEvents(2, "collected", harness.Started)
	run("new")
	must.Eq(t, harness.Journal{kept}, c.Journal().Find("kept", harness.Started, harness.Signalled))
}
