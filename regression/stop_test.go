//go:build regression

package regression

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// expectNothingAlive judges a command that is meant to return after its tasks have ended.
func expectNothingAlive(t *testing.T, stop harness.Result) {
	t.Helper()
	if len(stop.Alive) > 0 {
		reproduced(t, "returned after %.1fs, while task %s still ran", stop.Duration().Seconds(), stop.Alive[0].Probe)
	}
}

// expectSuccession judges the second start of the old task's probe.
func expectSuccession(t *testing.T, c *harness.Cluster, old harness.Event) {
	t.Helper()
	next := c.AwaitEvents(2, old.Probe, harness.Started, harness.PortBusy)[1]
	if next.Overlaps(old) {
		reproduced(t, "the new task started while the old one held port %d", old.Port)
	}
	must.Eq(t, harness.Started, next.Kind)
}

func TestStopWaitsForStubbornTask(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	web := stubborn("web").deploy(c)
	must.True(t, harness.Listening(web.Port))

	expectNothingAlive(t, c.MustRun("job", "stop", "web"))

	must.False(t, harness.Listening(web.Port))
	alloc, _, err := c.API().Allocations().Info(web.Alloc, nil)
	must.NoError(t, err)
	must.Eq(t, api.AllocClientStatusComplete, alloc.ClientStatus)
}

func TestStopWaitsForDelayAndPoststop(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	service{
		Probe: harness.Probe{Name: "web"},
		task:  `shutdown_delay = "4s"`,
		group: hook(c, "poststop", harness.Probe{Name: "cleanup", RunFor: 6 * time.Second}),
	}.deploy(c)

	stop := c.MustRun("job", "stop", "web")

	cleaned := c.AwaitEvent("cleanup", harness.Exited)
	if len(stop.Journal.Find("cleanup", harness.Exited)) == 0 {
		reproduced(t, "returned %.1fs before the poststop task ended", cleaned.Time.Sub(stop.End).Seconds())
	}
	expectNothingAlive(t, stop)
}

func TestStopWaitsForSeveralJobs(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	// The slow one is in the middle: waiting for the first or the last is not enough.
	service{Probe: harness.Probe{Name: "first"}}.deploy(c)
	stubborn("slow").deploy(c)
	service{Probe: harness.Probe{Name: "last"}}.deploy(c)

	expectNothingAlive(t, c.MustRun("job", "stop", "first", "slow", "last"))
}

func TestStopWaitsWithPurge(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	stubborn("web").deploy(c)

	expectNothingAlive(t, c.MustRun("job", "stop", "-purge", "web"))

	_, _, err := c.API().Jobs().Info("web", nil)
	must.ErrorContains(t, err, "404")
}

func TestAllocStopWaits(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	old := stubborn("web").deploy(c)

	stop := c.MustRun("alloc", "stop", old.Alloc)

	for _, task := range stop.Alive {
		if task.PID == old.PID {
			reproduced(t, "returned after %.1fs, while the task still ran", stop.Duration().Seconds())
		}
	}
	expectSuccession(t, c, old)
}

func TestRunAfterStop(t *testing.T) {
	t.Parallel()
	runStraightAfter(t, "job", "stop", "web")
}

func TestRunAfterPurge(t *testing.T) {
	t.Parallel()
	runStraightAfter(t, "job", "stop", "-purge", "web")
}

func runStraightAfter(t *testing.T, stop ...string) {
	c := harness.Dev(t)
	web := stubborn("web")
	web.update = noDeployment // with one, upstream's run outwaits its placement failure and exits 0
	old := web.deploy(c)

	c.MustRun(stop...)
	run := c.Spawn("job", "run", web.file(c))

	expectSuccession(t, c, old)
	result := run.Wait()
	if result.Code == 2 {
		reproduced(t, "job run could not place the task, and exited 2")
	}
	must.Zero(t, result.Code)
}

// Waiting in the CLI cannot pass this one: the cluster has to hold the new task back.
func TestRunAfterDetachedPurge(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, patientDev)
	web := held("web")
	web.staticPort = harness.Port()
	old := web.deploy(c)

	c.MustRun("job", "stop", "-detach", "-purge", "web")
	web.Gate = "" // the new task stays
	run := c.Spawn("job", "run", web.file(c))

	c.Await("the new allocation to be placed", func() bool {
		allocs, _, _ := c.API().Jobs().Allocations("web", false, nil)
		return len(allocs) > 0 && (len(allocs) > 1 || allocs[0].ID != old.Alloc)
	})
	c.Within(window, func() bool { return len(c.Journal().Find("web", harness.PortBusy)) > 0 })
	must.True(t, old.Alive())
	c.Open("web")

	expectSuccession(t, c, old)
	must.Zero(t, run.Wait().Code)
}
