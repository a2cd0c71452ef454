package client

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/fake"
	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/model"
)

func TestNoTimerStandsBetweenAssignmentAndReport(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a"))
		pass(0)
		must.Eq(t, "running", c.seen("a").Status)
		must.Eq(t, "", c.seen("a").WaitingFor)
		c.stop("a")
		pass(0)
		must.Eq(t, "complete", c.seen("a").Status)
		must.DirNotExists(t, c.path("a", "t", "secrets"))
	})
}

func TestUpdateInPlaceIsSaved(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a", f.Stubborn))
		pass(sec)
		c.change("a", func(a *model.Allocation) { a.TaskGroup().Tasks[0].KillTimeout = new(20 * sec) })
		pass(sec)
		c.edit(func() { c.down = true })
		c.crash()
		c.start()
		began := time.Now()
		must.NoError(t, c.client.Restart(t.Context(), "a", RestartRequest{Task: "t"}))
		must.Eq(t, 20*sec, time.Since(began))
	})
}

func TestStartFailures(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.config.UserDenylist, c.config.UserCheckedDrivers = []string{"root"}, []string{f.Driver}
		c.restart()
		c.driver.Intercept(func(_ context.Context, call fake.Call) error {
			if call.Method == "Start" && call.ID.AllocID == "invalid" {
				return fmt.Errorf("%w: no such program", driver.ErrInvalidTask)
			} else if call.Method == "Start" && call.ID.Attempt == 1 {
				return os.ErrDeadlineExceeded
			}
			return nil
		})
		retries := f.Restarts(2, "fail")
		c.put(service("flaky", retries))
		c.put(service("invalid", retries))
		c.put(service("user", retries, func(t *api.Task) { t.User = "root" }))
		c.put(service("reference", retries, func(t *api.Task) { t.Config["command"] = "${NO_SUCH_VARIABLE}" }))
		c.put(service("driver", retries, func(t *api.Task) { t.Driver = "absent" }))
		pass(6 * sec)
		must.Eq(t, "running", c.seen("flaky").Status)
		for id, cause := range map[string]string{"invalid": "no such program", "user": `"root" is disallowed`, "reference": "NO_SUCH_VARIABLE", "driver": `"absent"`} {
			events := c.seen(id).Tasks["t"].Events
			must.Eq(t, "failed", c.seen(id).Status)
			must.StrContains(t, events[min(2, len(events)-1)].DisplayMessage, cause)
		}
	})
}

func TestPortsAndCoresHaveOneHolder(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		port, shared := model.Port{HostIP: "127.0.0.1", Value: 80}, model.Port{HostIP: "127.0.0.1", Value: 81, Shared: true}
		core := map[string]model.TaskResources{"t": {Cores: []uint16{1}}}
		put := func(id string, resources model.Resources) {
			alloc := service(id, f.Stubborn)
			alloc.Resources = resources
			c.put(alloc)
			pass(sec)
		}
		put("old", model.Resources{Ports: []model.Port{port, shared}, Tasks: core})
		c.restart()
		put("port", model.Resources{Ports: []model.Port{port}})
		put("core", model.Resources{Tasks: core})
		put("shared", model.Resources{Ports: []model.Port{shared}})
		c.change("old", func(a *model.Allocation) { a.Lost = true })
		pass(4 * sec)
		must.Eq(t, "allocation old to release port 127.0.0.1:80", c.seen("port").WaitingFor)
		must.Eq(t, "allocation old to release core 1", c.seen("core").WaitingFor)
		must.Eq(t, "running", c.seen("shared").Status)
		pass(sec)
		must.Eq(t, "running", c.seen("port").Status)
		must.Eq(t, "running", c.seen("core").Status)
	})
}

func TestGarbageCollection(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.config.GCMaxAllocs = 3
		c.restart()
		c.edit(func() { c.refuseReports = true })
		c.put(service("live"))
		for i, id := range []string{"a", "b", "c"} {
			c.put(batch(id, f.Exits(time.Duration(i+1)*sec, 0)))
		}
		pass(5 * time.Minute)
		c.client.CollectAll()
		must.Len(t, 4, c.allocDirs())
		c.crash()
		c.edit(func() { c.refuseReports = false })
		c.start()
		pass(sec)
		must.Eq(t, "complete", c.seen("a").Status)
		must.Len(t, 3, c.allocDirs())
		must.ErrorContains(t, c.client.Collect("live"), "not eligible")

		c.edit(func() { clear(c.allocs); c.allocs["live"] = service("live") })
		c.put(batch("d", f.Exits(0, 0)))
		pass(sec)
		must.Eq(t, []string{"d", "live"}, c.allocDirs())

		c.config.GCDiskUsageThreshold = -1
		c.restart()
		pass(2 * time.Minute)
		must.Eq(t, []string{"live"}, c.allocDirs())
		c.change("d", func(a *model.Allocation) { a.Observed = model.Observation{} })
		pass(sec)
		must.Len(t, 5, c.driver.Processes())
	})
}

func TestStickyDiskWaitsForItsSuccessor(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		old, next := service("old", f.Exits(2*sec, 1)), service("next")
		old.TaskGroup().EphemeralDisk.Sticky, next.TaskGroup().EphemeralDisk.Sticky, next.Previous = new(true), new(true), "old"
		c.put(old)
		pass(sec)
		must.NoError(t, os.WriteFile(c.path("old", "alloc", "data", "db"), []byte("rows"), 0o600))
		must.NoError(t, os.WriteFile(c.path("old", "t", "local", "cache"), []byte("warm"), 0o600))
		pass(time.Minute)
		c.client.CollectAll()
		c.put(next)
		pass(sec)
		c.client.CollectAll()
		must.Eq(t, []string{"next"}, c.allocDirs())
		must.FileContains(t, c.path("next", "alloc", "data", "db"), "rows")
		must.FileContains(t, c.path("next", "t", "local", "cache"), "warm")
	})
}

func TestDispatchPayload(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		alloc := batch("a", func(t *api.Task) { t.DispatchPayload = &api.DispatchPayloadConfig{File: "in/data"} })
		alloc.Job.Spec.Payload = []byte("work")
		c.put(alloc)
		pass(0)
		must.FileContains(t, c.path("a", "t", "local", "in", "data"), "work")
	})
}

func TestSignalAndRestart(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		ctx := t.Context()
		c.put(f.Alloc("a", "service", f.Task("t", f.Delay(4*sec)), f.Task("last", f.Poststop)))
		pass(sec)
		must.NoError(t, c.client.Signal(ctx, "a", "", "hup"))
		must.Eq(t, "SIGHUP", c.driver.Calls("Signal")[0].Signal)
		must.EqError(t, c.client.Signal(ctx, "a", "last", "HUP"), "Task not running")
		must.EqError(t, c.client.Signal(ctx, "a", "x", "HUP"), "Task not found")
		must.Eq(t, model.Invalid, model.KindOf(c.client.Signal(ctx, "a", "t", "NOPE")))
		must.Eq(t, model.NotFound, model.KindOf(c.client.Restart(ctx, "b", RestartRequest{})))

		began := time.Now()
		must.NoError(t, c.client.Restart(ctx, "a", RestartRequest{AllTasks: true}))
		must.Eq(t, 4*sec, time.Since(began))
		pass(0)
		must.Eq(t, 1, c.seen("a").Tasks["t"].Restarts)
		must.Eq(t, "running", c.seen("a").Status)
	})
}

func TestFollowFromBeforeTheStartToTheLastByte(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(f.Alloc("a", "batch", f.Task("first", f.Prestart, f.Exits(2*sec, 0)), f.Task("t")))
		pass(sec)
		var text string
		emit := func(frame *api.StreamFrame) error { text += string(frame.Data); return nil }
		request := LogRequest{AllocID: "a", Task: "t", Type: "stdout"}
		must.ErrorContains(t, c.client.Logs(t.Context(), request, emit), "not started yet")

		request.Follow = true
		ended := make(chan error)
		go func() { ended <- c.client.Logs(t.Context(), request, emit) }()
		pass(5 * sec)
		must.NoError(t, os.WriteFile(c.path("a", "alloc", "logs", "t.stdout.0"), []byte("one "), 0o600))
		pass(sec)
		must.NoError(t, os.WriteFile(c.path("a", "alloc", "logs", "t.stdout.1"), []byte("two"), 0o600))
		c.driver.Exit(attempt("a", 1), driver.Exit{})
		must.NoError(t, <-ended)
		must.Eq(t, "one two", text)
	})
}

func TestLeaseMetaAndDrain(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		id := c.client.NodeID()
		c.config.Meta = map[string]string{"rack": "r1", "zone": "z"}
		c.restart()
		_, err := c.client.ApplyMeta(t.Context(), map[string]*string{"fine": new("1"), "a b": new("1")})
		must.Eq(t, model.Invalid, model.KindOf(err))
		_, err = c.client.ApplyMeta(t.Context(), map[string]*string{"rack": nil, "a.b": new("1")})
		must.NoError(t, err)
		want := map[string]string{"zone": "z", "a.b": "1"}
		c.edit(func() { must.Eq(t, want, c.facts.Meta) })
		must.NoError(t, c.client.Drain(t.Context(), api.DrainSpec{Deadline: sec}))

		for range 2 {
			c.restart()
			pass(sec)
		}
		must.Eq(t, id, c.client.NodeID())
		must.Eq(t, want, c.client.Meta().Meta)
		c.edit(func() {
			must.Eq(t, []api.DrainSpec{{Deadline: sec}}, c.drains)
			c.expired, c.registrations = true, 0
		})
		pass(time.Minute)
		c.edit(func() { must.Eq(t, 1, c.registrations) })
		must.LessEq(t, testLease.TTL/2, time.Since(c.client.Stats().LastHeartbeat))
	})
}

func TestDestroyAllKillsWhatOutlastsItsContext(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a", f.Stubborn))
		c.put(service("b"))
		pass(sec)
		ctx, cancel := context.WithTimeout(t.Context(), sec)
		defer cancel()
		must.NoError(t, c.client.DestroyAll(ctx))
		must.SliceEmpty(t, c.allocDirs())
		must.Len(t, 2, c.driver.Processes())
		for _, p := range c.driver.Processes() {
			must.True(t, p.Destroyed)
		}
	})
}
