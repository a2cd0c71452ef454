package client

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/fake"
	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

// slowDriver takes its time to prepare a task, as a pull does.
type slowDriver struct {
	*fake.Driver
	takes time.Duration
}

func (d slowDriver) Prepare(ctx context.Context, _ *driver.Task, _ func(string)) error {
	retry.Sleep(ctx, d.takes)
	return ctx.Err()
}

func (c *cluster) prepareSlowly(takes time.Duration) {
	c.config.Drivers = []driver.Driver{slowDriver{c.driver, takes}}
	c.restart()
}

func TestRestartRightAfterAnotherWaitsForTheTask(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.prepareSlowly(sec)
		c.put(service("a"))
		pass(2 * sec)
		for _, request := range []RestartRequest{{}, {}, {Task: "t"}} {
			must.NoError(t, c.client.Restart(t.Context(), "a", request))
		}
		pass(2 * sec)
		must.Eq(t, []string{"a/t/4"}, c.running())

		c.prepareSlowly(time.Hour)
		pass(sec)
		must.NoError(t, c.client.Restart(t.Context(), "a", RestartRequest{}))
		must.ErrorIs(t, c.client.Restart(t.Context(), "a", RestartRequest{}), lifecycle.ErrNotRunning)
	})
}

func TestNoGeneralTimeoutCutsAPullShort(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.prepareSlowly(time.Hour)
		c.put(service("a"))
		pass(time.Hour + sec)
		must.Eq(t, []string{"a/t/1"}, c.running())
	})
}

func TestTaskWhoseDriverIsChangedInPlaceIsStopped(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a", f.Restarts(2, "fail")))
		pass(sec)
		c.change("a", func(a *model.Allocation) { a.TaskSpec("t").Driver = "disabled" })
		pass(time.Minute)
		must.True(t, c.seen("a").Released)
		must.SliceEmpty(t, c.running())
		must.Len(t, 1, c.driver.Processes())
	})
}

func TestCollectionThatIsStuckDelaysNoStart(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.config.GCMaxAllocs = 1
		c.restart()
		// The removal waits for this call to return.
		stuck := make(chan struct{})
		c.driver.Intercept(func(_ context.Context, call fake.Call) error {
			if call.Method == "Wait" && call.ID.AllocID == "old" {
				<-stuck
			}
			return nil
		})
		c.put(batch("old", f.Exits(sec, 0)))
		c.put(f.Alloc("ending", "batch", f.Task("t", f.Exits(sec, 0)), f.Task("last", f.Poststop)))
		pass(10 * sec)
		go c.client.CollectAll()
		pass(sec)
		c.put(service("new"))
		pass(0)
		running, dirs := c.running(), c.allocDirs()
		close(stuck)
		must.Eq(t, []string{"ending/last/1", "new/t/1"}, running)
		must.Eq(t, []string{"ending", "new", "old"}, dirs)
		pass(sec)
		must.Eq(t, []string{"ending", "new"}, c.allocDirs())
		must.Eq(t, model.TaskDead, c.seen("ending").Tasks["t"].State)
	})
}

func TestAStepOfTheClockIsNoRebootForATaskWithoutABootID(t *testing.T) {
	booted := time.Now().Add(-48 * time.Hour)
	device := filepath.Join(t.TempDir(), "null")
	must.NoError(t, os.WriteFile(device, nil, 0o600))
	must.NoError(t, os.Chtimes(device, booted, booted))
	stepped := lifecycle.Boot{ID: "b", Time: bootTime(booted.Add(time.Hour), device)}
	must.False(t, stepped.CameAfter(&lifecycle.Task{StartedAt: booted.Add(time.Minute)}))
	must.True(t, stepped.CameAfter(&lifecycle.Task{StartedAt: booted.Add(-time.Minute)}))
}
