package access

import (
	"testing"

	"github.com/drover/drover/regression/harness"
)

func TestExecTask(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	checkAccess(t, harness.Dev(t), `driver = "exec"
config {
  command = "/bin/sleep"
  args    = ["3600"]
}`)
}

func TestContainerTasks(t *testing.T) {
	t.Parallel()
	for name, startEngine := range harness.Engines {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			engine := startEngine(t)
			c := harness.Start(t, harness.Layout{Dev: true, Config: engine.Config("")})
			checkAccess(t, c, engine.Task("trap 'exit 0' INT TERM; sleep 3600 & wait", ""))
			engine.AwaitClean()
		})
	}
}
