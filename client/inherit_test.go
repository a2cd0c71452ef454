package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/fake"
	"github.com/drover/drover/client/handover"
	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
)

// adopter has a run of upstream's as a stray, until it adopts that.
type adopter struct {
	*fake.Driver
	broken  atomic.Bool
	adopted atomic.Int32
	// strays are those at the agent's start, and ended counts how many of them it has ended.
	strays []driver.Stray
	ended  atomic.Int32
	// complete counts the calls of OnAdopted.
	complete atomic.Int32
}

func (d *adopter) Adopt(ctx context.Context, task *driver.Task, _ *handover.Start) (driver.Status, error) {
	if d.broken.Load() {
		return driver.Status{}, errors.New("the engine is away")
	}
	d.adopted.Add(1)
	return d.Start(ctx, task)
}

func (d *adopter) Inventory() driver.Inventory                    { return d }
func (d *adopter) Strays(context.Context) ([]driver.Stray, error) { return d.strays, nil }

func (d *adopter) addStray(allocID string) {
	d.strays = append(d.strays, driver.Stray{AllocID: allocID, Task: "t", End: func(context.Context) error {
		d.ended.Add(1)
		return nil
	}})
}

// leftRunning is an allocation whose task "t" upstream started a minute ago, with these events since.
func leftRunning(alloc *model.Allocation, events ...*api.TaskEvent) *handover.Alloc {
	started := time.Now().Add(-time.Minute)
	for i, event := range events {
		event.Time = started.UnixNano() + int64(i+1)
	}
	events = append([]*api.TaskEvent{{Type: api.TaskStarted, Time: started.UnixNano()}}, events...)
	return &handover.Alloc{Assigned: f.Clone(alloc), Prepared: true, Tasks: map[string]*handover.Task{"t": {
		State: api.TaskState{State: model.TaskRunning, StartedAt: started, Events: events},
		Start: &handover.Start{StartedAt: started},
	}}}
}

// leftBetweenRuns is leftRunning, if the events say that the run has ended.
func leftBetweenRuns(alloc *model.Allocation, events ...*api.TaskEvent) *handover.Alloc {
	left := leftRunning(alloc, events...)
	left.Tasks["t"].Start = nil
	return left
}

// inheriting stops the client, and has the next one adopt these allocations, which the servers have too.
func (c *cluster) inheriting(allocs ...*handover.Alloc) *adopter {
	c.client.Shutdown()
	d := &adopter{Driver: c.driver}
	for _, left := range allocs {
		c.put(f.Clone(left.Assigned))
		if task := left.Tasks["t"]; task.Start != nil {
			d.addStray(left.Assigned.ID)
		}
	}
	c.config.BootID, c.config.Drivers = "first", []driver.Driver{d}
	c.config.Inherited, c.config.OnAdopted = &handover.Node{Digest: "digest", Allocs: allocs}, func() { d.complete.Add(1) }
	return d
}

func TestATaskThatCannotBeAdoptedIsLeftAlone(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		d := c.inheriting(leftRunning(service("web")))
		d.broken.Store(true)
		c.start()
		c.put(service("new"))
		c.stop("web")
		pass(time.Minute)
		c.crash()
		c.start()
		pass(time.Minute)
		test.StrContains(t, c.seen("web").WaitingFor, "the engine is away")
		test.StrContains(t, c.lastEvent("web", "t").DisplayMessage, "Cannot adopt")
		test.Eq(t, api.AllocClientStatusRunning, c.seen("web").Status)
		test.Eq(t, []string{"new/t/1"}, c.running())
		test.SliceEmpty(t, c.driver.Calls("Signal"))
		test.Zero(t, d.complete.Load())

		d.broken.Store(false)
		pass(time.Minute)
		test.Eq(t, api.AllocClientStatusComplete, c.seen("web").Status)
		test.Eq(t, 1, d.complete.Load())
		test.Zero(t, d.ended.Load())
	})
}

func TestProvidersAdoptOnceAndReleaseWhatUpstreamMayHaveAcquired(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		stopped := service("stopped")
		stopped.Desired = api.AllocDesiredStatusStop
		pending := &handover.Alloc{Assigned: stopped, Tasks: map[string]*handover.Task{"t": {}}}
		d := c.inheriting(leftRunning(service("web")), pending)
		var broken atomic.Bool
		var adopted, acquired, released atomic.Int32
		c.config.Providers = func(*provide.Node) ([]*provide.Provider, error) {
			return []*provide.Provider{{
				ID: "thing", Title: "its thing",
				Adopt: func(alloc provide.Alloc, from *handover.Alloc) error {
					if from.Prepared && broken.Load() {
						return errors.New("it is busy")
					}
					adopted.Add(1)
					return alloc.Save("thing", true)
				},
				For: func(alloc provide.Alloc) *provide.Provision {
					found, _ := alloc.Load("thing", new(bool))
					test.True(t, found)
					return &provide.Provision{
						Acquire: func(context.Context) error { acquired.Add(1); return nil },
						Release: func(context.Context) error { released.Add(1); return nil },
					}
				},
			}}, nil
		}
		broken.Store(true)
		c.start()
		pass(time.Minute)
		test.Eq(t, "its thing to be adopted from upstream: it is busy", c.seen("web").WaitingFor)
		test.True(t, c.seen("stopped").Released)
		test.Eq(t, 1, released.Load())

		broken.Store(false)
		pass(time.Minute)
		test.Eq(t, "", c.seen("web").WaitingFor)
		c.restart()
		c.stop("web")
		pass(time.Minute)
		test.Eq(t, []int32{2, 0, 2, 1, 0}, []int32{adopted.Load(), acquired.Load(), released.Load(), d.adopted.Load(), d.ended.Load()})
	})
}

func TestNothingIsAdoptedFromAnEarlierBoot(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		d := c.inheriting(leftRunning(service("web")))
		d.broken.Store(true)
		c.start()
		pass(time.Second)
		d.broken.Store(false)
		c.config.BootID, d.strays = "second", nil
		c.restart()
		pass(time.Second)
		test.Zero(t, d.adopted.Load())
		test.Eq(t, []string{"web/t/2"}, c.running())
		test.Zero(t, c.seen("web").Tasks["t"].Restarts)
		test.StrContains(t, c.story("web", "t"), "The node rebooted")
	})
}

func TestWhatUpstreamHadBegunGoesOn(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		exit := func(code int) *api.TaskEvent { return &api.TaskEvent{Type: api.TaskTerminated, ExitCode: code} }
		restarting := &api.TaskEvent{Type: api.TaskRestarting, RestartReason: "Restart within policy", StartDelay: int64(70 * time.Second)}
		cut := batch("cut")
		cut.Desired = api.AllocDesiredStatusStop
		d := c.inheriting(
			leftBetweenRuns(batch("exited"), exit(0)),
			leftBetweenRuns(batch("crashed"), exit(2)),
			leftBetweenRuns(cut, &api.TaskEvent{Type: api.TaskKilling}, exit(130)),
			leftBetweenRuns(service("delayed"), exit(1), restarting),
			leftRunning(service("restarted", f.Stubborn), &api.TaskEvent{Type: api.TaskRestartSignal}),
		)
		// Upstream started it again, and died before it recorded that.
		d.addStray("delayed")
		c.start()
		pass(5 * time.Second)
		test.True(t, c.seen("exited").WorkDone)
		test.Eq(t, api.AllocClientStatusFailed, c.seen("crashed").Status)
		test.Eq(t, api.AllocClientStatusComplete, c.seen("cut").Status)
		test.False(t, c.seen("cut").WorkDone)
		test.Eq(t, 1, c.seen("restarted").Tasks["t"].Restarts)
		test.SliceEmpty(t, c.driver.Calls("Signal"))
		test.Eq(t, 1, d.ended.Load())
		test.Eq(t, []string{"restarted/t/2"}, c.running())
		pass(6 * time.Second)
		test.SliceContainsAll(t, []string{"delayed/t/2", "restarted/t/2"}, c.running())
	})
}

// BenchmarkAdopt500 measures from the start of a client that syncs its writes until all its tasks are adopted.
func BenchmarkAdopt500(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		c := newCluster(b)
		var allocs []*handover.Alloc
		for i := range 500 {
			allocs = append(allocs, leftRunning(service(fmt.Sprint("web", i))))
		}
		d, done := c.inheriting(allocs...), make(chan struct{})
		c.config.Dev, c.config.OnAdopted = false, func() { close(done) }
		b.StartTimer()
		c.start()
		<-done
		must.Eq(b, 500, d.adopted.Load())
	}
}
