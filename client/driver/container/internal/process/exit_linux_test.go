package process

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/internal/proc"
)

func TestMonitorThatNeverReapsIsKilled(t *testing.T) {
	// sleep is known by its argument as a monitor is, and has a child that it knows nothing of.
	const containerID = "300.25"
	monitor := exec.CommandContext(t.Context(), "sh", "-c", "(until grep -q sleep /proc/$$/comm; do :; done) & echo $!; exec sleep "+containerID)
	output, err := monitor.StdoutPipe()
	must.NoError(t, err)
	must.NoError(t, monitor.Start())
	var pid int
	_, err = fmt.Fscan(output, &pid)
	must.NoError(t, err)
	main, _ := proc.Identify(pid)
	must.NoError(t, main.Wait(t.Context()))

	for _, id := range []string{"another container", containerID} {
		killed, err := EndStuckMonitor(t.Context(), pid, id)
		must.NoError(t, err)
		must.Eq(t, id == containerID, killed)
	}
	must.ErrorContains(t, monitor.Wait(), "killed")
}
