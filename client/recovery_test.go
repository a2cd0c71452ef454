package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/fake"
	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/model"
)

// The agent dies at each driver call in turn: before it takes effect, and
// after that but before the answer is saved. Nothing differs for the tasks.
func TestCrashAtEveryStep(t *testing.T) {
	for n, crashed := 1, true; crashed; n++ {
		for _, takesEffect := range []bool{false, true} {
			t.Run(fmt.Sprint(n, takesEffect), func(t *testing.T) {
				crashed = false
				simulate(t, func(t *testing.T, c *cluster) { crashed = crashAtCall(t, c, int32(n), takesEffect) })
			})
		}
	}
}

func crashAtCall(t *testing.T, c *cluster, n int32, takesEffect bool) bool {
	var calls atomic.Int32
	restarted := make(chan struct{})
	c.driver.Intercept(func(ctx context.Context, _ fake.Call) error {
		if calls.Add(1) != n {
			return nil
		}
		go func() {
			c.crash()
			c.start()
			close(restarted)
		}()
		if <-ctx.Done(); takesEffect {
			return nil
		}
		return ctx.Err()
	})
	began := time.Now()
	c.put(f.Alloc("a", "batch",
		f.Task("first", f.Prestart, f.Exits(sec, 0)), f.Task("t", f.Exits(2*sec, 7)),
		f.Task("other", f.Stubborn, f.Delay(3*sec)), f.Task("last", f.Poststop, f.Exits(sec, 0))))
	pass(time.Minute)
	if calls.Load() >= n {
		<-restarted
	}

	lives := map[string]string{}
	for _, p := range c.driver.Processes() {
		must.True(t, p.Destroyed)
		lives[p.Task.ID.Task] += fmt.Sprint(p.StartedAt.Sub(began), "-", p.FinishedAt.Sub(began))
	}
	must.Eq(t, map[string]string{"first": "0s-1s", "t": "1s-3s", "other": "1s-11s", "last": "11s-12s"}, lives)
	seen := c.seen("a")
	must.Eq(t, "failed", seen.Status)
	must.SliceContainsFunc(t, seen.Tasks["t"].Events, 7, func(e *api.TaskEvent, code int) bool { return e.ExitCode == code })
	return calls.Load() >= n
}

func TestTimersSurviveCrashes(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a", f.Stubborn, f.Delay(3*sec)))
		pass(sec)
		stopped := time.Now()
		c.stop("a")
		for range 14 {
			pass(700 * time.Millisecond)
			c.crash()
			c.start()
		}
		must.Len(t, 1, c.driver.Calls("Signal"))
		must.Eq(t, 3*sec, c.driver.Calls("Signal")[0].Time.Sub(stopped))
		must.Eq(t, 8*sec, c.driver.Calls("Kill")[0].Time.Sub(stopped))
		must.True(t, c.seen("a").Released)
	})
}

func TestNothingStartsUntilTheServersConfirm(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a", f.Restarts(3, "fail")))
		c.put(service("b", f.Restarts(3, "fail")))
		pass(sec)
		c.crash()
		c.edit(func() { c.down = true })
		c.driver.Exit(attempt("a", 1), driver.Exit{Code: 9})
		c.driver.Exit(attempt("b", 1), driver.Exit{Code: 9})
		c.start()
		pass(time.Minute)
		must.Len(t, 2, c.driver.Calls("Destroy"))
		must.Len(t, 2, c.driver.Processes())

		c.stop("b")
		c.edit(func() { c.down = false })
		pass(10 * sec)
		must.Len(t, 3, c.driver.Processes())
		must.Eq(t, "running", c.seen("a").Status)
		must.Eq(t, 9, c.seen("a").Tasks["t"].Events[3].ExitCode)
		must.Eq(t, "complete", c.seen("b").Status)
	})
}

func TestTaskThatVanishesWithoutARebootHasFailed(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(batch("a"))
		pass(sec)
		c.crash()
		c.driver.Reboot()
		c.start()
		pass(0)
		must.Eq(t, "failed", c.seen("a").Status)
		must.StrContains(t, c.seen("a").Tasks["t"].Events[3].DisplayMessage, "unknown")
	})
}

func TestFullSets(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a"))
		pass(sec)
		c.edit(func() { c.down = true })
		pass(sec)
		c.edit(func() { clear(c.allocs); c.stale, c.down = true, false })
		pass(time.Minute)
		must.SliceEmpty(t, c.driver.Calls("Signal"), must.Sprint("servers that have lost their state stop nothing"))

		c.client.Shutdown()
		c.start()
		pass(10 * sec)
		must.True(t, c.driver.Processes()[0].Destroyed)
		must.SliceEmpty(t, c.allocDirs())
	})
}

func TestAssignmentsThatMustNotStart(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		done, unwanted, lost, unrecorded := batch("done"), service("unwanted"), service("lost"), service("unrecorded")
		done.Observed = model.Observation{Seq: 4, Status: "complete", Released: true}
		unwanted.Desired, lost.Lost = "stop", true
		unrecorded.Observed = model.Observation{Seq: 9, Status: "running", Tasks: map[string]*api.TaskState{"t": {StartedAt: time.Now()}}}
		for _, alloc := range []*model.Allocation{done, unwanted, lost, unrecorded, service("../escape")} {
			c.put(alloc)
		}
		pass(sec)
		must.SliceEmpty(t, c.driver.Processes())
		must.SliceEmpty(t, c.allocDirs())
		must.Eq(t, "complete", c.seen("unwanted").Status)
		must.Eq(t, "complete", c.seen("lost").Status)
		must.True(t, c.seen("unrecorded").Released)
		must.SliceContains(t, c.stopped, "unrecorded")
	})
}

func TestDriverThatCannotAnswer(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a"))
		pass(sec)
		c.driver.Intercept(func(context.Context, fake.Call) error { return errors.New("engine is down") })
		c.stop("a")
		pass(10 * time.Minute)
		must.False(t, c.seen("a").Released)
		must.StrContains(t, c.seen("a").WaitingFor, "engine is down")
		must.StrContains(t, c.lastEvent("a", "t").DriverMessage, "keeps its resources")
		must.Len(t, 5, c.seen("a").Tasks["t"].Events)

		c.driver.Intercept(nil)
		pass(2 * sec)
		must.True(t, c.seen("a").Released)
	})
}

func TestHungCallsAreEscalated(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.driver.Intercept(func(ctx context.Context, call fake.Call) error {
			if _, bounded := ctx.Deadline(); !bounded {
				t.Errorf("%s has no deadline", call.Method)
			}
			if call.Method == "Signal" || call.Method == "Wait" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		c.put(service("a"))
		pass(sec)
		c.stop("a")
		pass(5*sec + 30*sec)
		must.Len(t, 1, c.driver.Calls("Kill"))
		must.True(t, c.seen("a").Released)
	})
}

func TestNoStartWithoutASavedIntent(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("old"))
		pass(sec)
		must.NoError(t, c.client.store.Close())
		c.put(service("new"))
		c.stop("old")
		pass(time.Minute)
		must.Len(t, 1, c.driver.Processes())
		must.Eq(t, driver.Exited, c.driver.Processes()[0].State)
		must.StrContains(t, c.seen("new").WaitingFor, "save its state")
	})
}

func TestSilenceOutlastsARestart(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		cautious, patient := service("cautious"), service("patient")
		cautious.TaskGroup().Disconnect = &api.DisconnectStrategy{StopOnClientAfter: new(time.Minute)}
		patient.TaskGroup().Disconnect = &api.DisconnectStrategy{LostAfter: new(time.Hour)}
		c.put(cautious)
		c.put(patient)
		pass(sec)
		c.edit(func() { c.down, c.expired = true, true })
		pass(40 * sec)
		must.ErrorContains(t, c.client.Healthy(), "missed heartbeat")
		c.restart()
		pass(18 * sec)
		must.SliceEmpty(t, c.driver.Calls("Signal"))
		pass(sec)
		must.Len(t, 1, c.driver.Calls("Signal"))

		c.client.Shutdown()
		c.edit(func() { c.down = false })
		c.start()
		pass(sec)
		must.NoError(t, c.client.Healthy())
		must.True(t, c.seen("cautious").Released)
		must.Eq(t, "Reconnected", c.lastEvent("patient", "t").Type)
	})
}
