//go:build regression

package regression

import (
	"fmt"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestRestartWithdrawsServiceFirst(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	task := service{
		Probe: harness.Probe{Name: "web"}, staticPort: harness.Port(),
		task: fmt.Sprintf("shutdown_delay = %q\nservice {\nname = \"web\"\nport = \"http\"\nprovider = \"nomad\"\n}", window),
	}.deploy(c)
	listed := func() bool {
		found, _, err := c.API().Services().Get("web", nil)
		must.NoError(t, err)
		return len(found) > 0
	}
	c.Await("the service", listed)

	restart := c.Spawn("alloc", "restart", task.Alloc)
	lastListed := time.Now()
	c.Await("the signal", func() bool {
		if asked := time.Now(); listed() && len(c.Journal().Find("web", harness.Signalled)) == 0 {
			lastListed = asked
		}
		return len(c.Journal().Find("web", harness.Signalled)) > 0
	})

	if notice := c.AwaitEvent("web", harness.Signalled).Time.Sub(lastListed); notice < window {
		reproduced(t, "the service was still listed %.1fs before the signal, with a shutdown_delay of %s", notice.Seconds(), window)
	}
	must.Zero(t, restart.Wait().Code)
	c.AwaitEvents(2, "web", harness.Started)
	c.Await("the service to be back", listed)
}
