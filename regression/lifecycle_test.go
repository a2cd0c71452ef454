//go:build regression

package regression

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func restarts(attempts int) string {
	return fmt.Sprintf("restart {\nattempts = %d\ndelay = \"1s\"\nmode = \"fail\"\n}\n", attempts)
}

func reschedules(attempts int) string {
	return fmt.Sprintf(`reschedule {
		attempts       = %d
		interval       = "1h"
		delay          = "5s"
		delay_function = "constant"
		unlimited      = false
	}
	`, attempts)
}

func TestUpdateReachesKillTimeout(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	web := service{Probe: harness.Probe{Name: "web", Linger: 6 * time.Second}, killTimeout: time.Second}
	web.deploy(c)
	web.killTimeout = 20 * time.Second
	task := web.deploy(c)

	c.MustRun("job", "stop", "-detach", "web")
	awaitDeath(c, task)

	if !slices.Contains(c.Journal().Find("web", harness.Exited).PIDs(), task.PID) {
		reproduced(t, "a task that needs 6s to exit was killed, though its kill_timeout is now 20s")
	}
}

func TestUpdateReachesRestartPolicy(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	web := service{Probe: harness.Probe{Name: "web"}, group: restarts(3) + reschedules(0)}
	web.deploy(c)
	web.group = restarts(0) + reschedules(0)
	task := web.deploy(c)

	must.NoError(t, syscall.Kill(task.PID, syscall.SIGKILL))

	restarted := func() bool {
		return slices.ContainsFunc(c.Journal().Find("web", harness.Started), func(e harness.Event) bool {
			return e.Alloc == task.Alloc && e.Time.After(task.Time)
		})
	}
	c.Await("a restart, or the allocation to fail", func() bool {
		alloc, _, err := c.API().Allocations().Info(task.Alloc, nil)
		return restarted() || err == nil && alloc.ClientStatus == api.AllocClientStatusFailed
	})
	if restarted() {
		reproduced(t, "the task was restarted, though its restart attempts are now 0")
	}
}

func TestRunAfterStopForgetsFailures(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	web := service{Probe: harness.Probe{Name: "web", Gate: "crash", ExitCode: 1}, group: restarts(0) + reschedules(1)}
	web.deploy(c)
	c.Open("crash")
	c.AwaitAllocs(2, "web", api.AllocClientStatusFailed)
	c.Close("crash")

	c.MustRun("job", "stop", "web")
	c.MustRun("job", "run", web.file(c))

	// The run has seen its evaluation through, so whatever it placed is listed.
	allocs, _, err := c.API().Jobs().Allocations("web", true, nil)
	must.NoError(t, err)
	if len(allocs) == 2 && !c.Within(window, func() bool { return len(c.Journal().Alive()) > 0 }) {
		reproduced(t, "job run exited 0, and nothing started")
	}
	must.True(t, c.AwaitEvents(3, "web", harness.Started)[2].Alive())
}

func TestRestartKeepsShutdownDelay(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	task := service{Probe: harness.Probe{Name: "web"}, task: fmt.Sprintf("shutdown_delay = %q", window)}.deploy(c)

	restart := c.MustRun("alloc", "restart", task.Alloc)

	if waited := c.AwaitEvent("web", harness.Signalled).Time.Sub(restart.Start); waited < window {
		reproduced(t, "the task was signalled after %.1fs of a %s shutdown_delay", waited.Seconds(), window)
	}
	must.Eq(t, task.Alloc, c.AwaitEvents(2, "web", harness.Started)[1].Alloc)
}

func TestDrainCompletesAfterLastTask(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(fmt.Sprintf(`job "collector" {
		type = "system"
		group "collector" {
			task "collector" {
				kill_timeout = "30s"
				%s
			}
		}
	}`, c.Probe(harness.Probe{Name: "collector", Linger: window})))
	task := c.AwaitEvent("collector", harness.Started)
	nodeID := c.AwaitAllocs(1, "collector", api.AllocClientStatusRunning)[0].NodeID

	c.MustRun("node", "drain", "-enable", "-yes", "-detach", nodeID)
	c.Await("the drain to complete", func() bool {
		node, _, err := c.API().Nodes().Info(nodeID, nil)
		return err == nil && node.LastDrain != nil && node.LastDrain.Status == api.DrainStatusComplete
	})

	if complete := time.Now(); task.Alive() {
		early := c.AwaitEvent("collector", harness.Exited).Time.Sub(complete)
		reproduced(t, "the drain was complete %.1fs before its system task exited", early.Seconds())
	}
	must.Len(t, 1, c.Journal().Find("collector", harness.Exited))
}

func TestFollowedLogsEndWithTask(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(fmt.Sprintf(`job "report" {
		type = "batch"
		group "report" {
			task "report" {
				%s
			}
		}
	}`, c.Probe(harness.Probe{Name: "report", Gate: "done", Greeting: "first line", Farewell: "last line"})))
	alloc := c.AwaitAllocs(1, "report", api.AllocClientStatusRunning)[0]
	logs := c.Spawn("alloc", "logs", "-f", "-stdout", alloc.ID, "report")
	logs.AwaitOutput("first line")

	c.Open("done")
	c.AwaitAllocs(1, "report", api.AllocClientStatusComplete)
	logs.AwaitOutput("last line")

	if !logs.EndsWithin(2 * window) {
		reproduced(t, "alloc logs -f still ran %s after the task had ended", 2*window)
	}
	result := logs.Wait()
	must.Zero(t, result.Code)
	must.Eq(t, "first line\nlast line\n", result.Stdout)
}
