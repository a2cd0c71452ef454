package foreign

import (
	"os/exec"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/proc"
)

func TestExitsAreKnownAfterAnotherHasReapedThem(t *testing.T) {
	var exits Exits
	for script, want := range map[string]driver.Exit{"exit 0": {}, "exit 7": {Code: 7}, "kill -9 $$": {Code: 137, Signal: 9}} {
		cmd := exec.Command("/bin/sh", "-c", "read -r go; "+script)
		stdin, err := cmd.StdinPipe()
		must.NoError(t, err)
		must.NoError(t, cmd.Start())
		watch := exits.Watch(cmd.Process.Pid)
		stdin.Close()
		_ = cmd.Wait()
		if watch == nil {
			t.Skip("the process connector needs root in the host's namespaces")
		}
		status, known := watch.Exit()
		must.True(t, known)
		must.Eq(t, want, proc.ExitOf(status))
		must.Nil(t, exits.socket)
	}
}
