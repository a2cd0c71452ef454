package client

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/client/lifecycle"
)

func TestRestartsAreCountedAcrossRestartsOfTheAgent(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a", f.Exits(sec, 1), f.Restarts(2, "fail")))
		for range 10 {
			pass(3 * sec)
			c.crash()
			c.start()
		}
		pass(sec)
		must.Len(t, 3, c.driver.Processes())
		must.Eq(t, "failed", c.seen("a").Status)
	})
}

func TestEndedAllocationCannotBeRestarted(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		var d diary
		c.provided(d.of("A"))
		c.put(batch("a", f.Exits(sec, 0)))
		pass(2 * sec)
		d.take()
		for _, request := range []RestartRequest{{}, {Task: "t"}, {AllTasks: true}} {
			must.ErrorIs(t, c.client.Restart(t.Context(), "a", request), lifecycle.ErrNotRunning)
		}
		pass(time.Minute)
		must.SliceEmpty(t, d.take())
		must.Len(t, 1, c.driver.Processes())
	})
}

func TestRestartThatIsAskedForDuringARestartChangesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		alloc := c.held()
		c.put(service("a", f.Stubborn))
		pass(sec)
		must.NoError(t, alloc().Restart("t", "a template changed", false))
		pass(sec)
		must.ErrorIs(t, alloc().Restart("t", "a template changed", false), lifecycle.ErrNotRunning)
		pass(time.Minute)
		must.Eq(t, []string{"a/t/2"}, c.running())
		must.False(t, c.seen("a").Tasks["t"].Failed)
	})
}

func TestGroupDelayIsWaitedOnceAndALongKillTimeoutInFull(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.config.MaxKillTimeout = time.Hour
		c.restart()
		alloc := f.Alloc("a", "service", f.Task("side", f.Prestart, f.Sidecar),
			f.Task("t", f.Stubborn, f.Delay(3*sec), func(t *api.Task) { t.KillTimeout = new(10 * time.Minute) }))
		alloc.TaskGroup().ShutdownDelay = new(20 * sec)
		c.put(alloc)
		pass(sec)
		stopped := time.Now()
		c.stop("a")
		pass(11 * time.Minute)
		for _, p := range c.driver.Processes() {
			must.Eq(t, 23*sec+10*time.Minute, p.FinishedAt.Sub(stopped))
		}
	})
}

func TestHealthAllowsForHooksAndASlowStart(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		for id, extra := range map[string]*api.Task{
			"steady":   f.Task("first", f.Prestart, f.Exits(40*sec, 0)),
			"restless": f.Task("side", f.Poststart, f.Sidecar, f.Exits(5*sec, 1), f.Restarts(100, "delay")),
		} {
			alloc := f.Alloc(id, "service", extra, f.Task("t"), f.Task("after", f.Poststart, f.Exits(sec, 0)), f.Task("last", f.Poststop))
			alloc.DeploymentID = "d"
			alloc.TaskGroup().Update = &api.UpdateStrategy{HealthCheck: new("task_states"), MinHealthyTime: new(10 * sec), HealthyDeadline: new(time.Minute)}
			c.put(alloc)
		}
		pass(time.Minute)
		must.True(t, c.seen("steady").Health.Healthy)
		must.False(t, c.seen("restless").Health.Healthy)
	})
}
