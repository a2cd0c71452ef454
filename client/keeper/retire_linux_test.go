package keeper_test

import (
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/client/keeper/keepertest"
)

func TestRetiredKeeperStaysTheParent(t *testing.T) {
	for name, end := range map[string]func(n *node, retired int){
		"the task exits": func(n *node, _ int) {
			n.openGate("end")
			must.Eq(n, driver.Exit{Code: 4}, n.wait())
			must.Eq(n, "before\nafter\n", n.stdout())
		},
		"the task is killed": func(n *node, _ int) {
			must.NoError(n, n.client.Kill(n.ctx, n.task.ID))
			must.Eq(n, driver.Exit{Code: 137, Signal: 9}, n.wait())
		},
		"the retired keeper dies": func(n *node, retired int) {
			must.NoError(n, syscall.Kill(retired, syscall.SIGKILL))
			n.openGate("more")
			drivertest.AwaitOutput(n, n.task, "more")
			n.openGate("end")
			mustBeOrphansExit(n.T, driver.Exit{Code: 4}, n.wait())
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.open()
			started := n.start(n.sleeper.Daemons() + "echo before; (" + gate("more") + "echo more) & " + gate("end") + "echo after; exit 4")
			n.sleeper.Await(t, 3)
			drivertest.AwaitOutput(t, n.task, "before")
			retired := n.keeperPID()
			n.close()
			must.NoError(t, keeper.Retire(n.dir))
			n.open()
			must.Eq(t, started, n.inspect())
			end(n, retired)
			must.SliceEmpty(t, n.sleeper.PIDs())
			drivertest.Eventually(t, "the retired keeper to leave", func() bool { return len(keepertest.Keepers(n.dir)) == 1 })
		})
	}
}
