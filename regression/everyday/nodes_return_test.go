package everyday

import (
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestOriginalThatDiedInTheSilenceDisplacesNothing(t *testing.T) {
	t.Parallel()
	c, silent, original := cutOff(t, "restart {\nattempts = 0\nmode = \"fail\"\n}\ndisconnect {\nlost_after = \"1h\"\nreconcile = \"keep_original\"\n}")
	if !onDrover(c) {
		silent.Resume()
		t.Skip("upstream can stop the replacement")
	}
	replacement := c.AwaitEvents(2, "web", harness.Started)[1]
	awaitClientStatus(t, c, replacement, api.AllocClientStatusRunning)
	must.NoError(t, syscall.Kill(original.PID, syscall.SIGKILL))
	awaitGone(c, original)

	silent.Resume()
	silent.AwaitNode(api.NodeStatusReady)
	c.Await("the servers to choose", func() bool {
		return readAllocation(t, c, original.Alloc).DesiredStatus != readAllocation(t, c, replacement.Alloc).DesiredStatus
	})
	must.Eq(t, api.AllocDesiredStatusRun, readAllocation(t, c, replacement.Alloc).DesiredStatus)
}
