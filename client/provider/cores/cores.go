// Package cores keeps the tasks that reserve no cores off those that allocations reserve.
package cores

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/internal/retry"
)

// ID is the provider's ID.
const ID = "cores"

// moveTimeout bounds one try at moving a driver's tasks, and so what a task that reserves cores waits for it.
const moveTimeout = 10 * time.Second

// pool is a driver's tasks, and the signal to move them.
type pool struct {
	driver.CorePool
	name string
	wake notify.Chan
}

// sharer saves nothing: it learns the reservations from the allocations, also after a restart.
type sharer struct {
	node  *provide.Node
	host  []uint16
	pools []pool
	// stopped closes when the agent leaves.
	stopped chan struct{}

	mu       sync.Mutex
	reserved map[string][]uint16
}

// Provider is given the cores that the agent may use.
func Provider(node *provide.Node, host []uint16) *provide.Provider {
	s := &sharer{node: node, host: host, stopped: make(chan struct{}), reserved: map[string][]uint16{}}
	for _, name := range slices.Sorted(maps.Keys(node.Drivers)) {
		if d, ok := node.Drivers[name].(driver.CoreSharer); ok && !slices.ContainsFunc(s.pools, func(p pool) bool { return p.CorePool == d.CorePool() }) {
			s.pools = append(s.pools, pool{d.CorePool(), name, notify.New()})
		}
	}
	s.change(func() {})
	return &provide.Provider{ID: ID, Title: "reserved cores", For: s.provision, Run: s.run}
}

func (s *sharer) provision(alloc provide.Alloc) *provide.Provision {
	view := alloc.Look()
	var cores []uint16
	for _, share := range view.Alloc.Resources.Tasks {
		cores = append(cores, share.Cores...)
	}
	if len(cores) == 0 || view.Released {
		return nil
	}
	id := view.Alloc.ID
	s.change(func() { s.reserved[id] = cores })
	go provide.Guard(alloc, "reserved cores", func() {
		for view := alloc.Look(); !view.Released; view = alloc.Look() {
			select {
			case <-view.Changed:
			case <-s.stopped:
				return
			}
		}
		s.change(func() { delete(s.reserved, id) })
	})()
	return &provide.Provision{Prepare: func(ctx context.Context, task string) error {
		alloc.WaitFor(task, "other tasks to leave its cores")
		var moves sync.WaitGroup
		for _, p := range s.pools {
			// An engine that fails must not hold up the tasks of another. run reports it and tries again.
			moves.Go(func() { _ = s.move(ctx, p) })
		}
		moves.Wait()
		return nil
	}}
}

// change edits the reservations, and tells the drivers.
func (s *sharer) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	facts := s.node.Facts()
	shared := share(s.host, facts.Total.Cores, facts.Reserved.Cores, slices.Concat(slices.Collect(maps.Values(s.reserved))...))
	for _, p := range s.pools {
		p.Set(shared)
		p.wake.Notify()
	}
}

// share leaves out each kind of core in turn, unless none would be left: a task has to run somewhere.
func share(host, reservable, ofHost, ofTasks []uint16) driver.SharedCores {
	cores := host
	for _, leaveOut := range []func(uint16) bool{
		func(core uint16) bool { return !slices.Contains(reservable, core) },
		func(core uint16) bool { return slices.Contains(ofHost, core) },
		func(core uint16) bool { return slices.Contains(ofTasks, core) },
	} {
		if left := slices.DeleteFunc(slices.Clone(cores), leaveOut); len(left) > 0 {
			cores = left
		}
	}
	return driver.SharedCores{Cores: cores, Limited: len(cores) < len(host)}
}

func (s *sharer) move(ctx context.Context, p pool) error {
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	return panics.Catch(s.node.Logger, "moving tasks to other cores", func() error { return p.Move(ctx) })
}

func (s *sharer) run(ctx context.Context) {
	var workers sync.WaitGroup
	for _, p := range s.pools {
		workers.Go(func() { s.keepMoved(ctx, p) })
	}
	workers.Wait()
	<-ctx.Done()
	close(s.stopped)
}

func (s *sharer) keepMoved(ctx context.Context, p pool) {
	backoff := retry.Backoff{First: time.Second, Max: time.Minute}
	var again <-chan time.Time
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		case <-again:
		}
		err := s.move(ctx, p)
		if err == nil || ctx.Err() != nil {
			failures, again = 0, nil
			continue
		}
		if failures == 0 {
			s.node.Logger.Warn("cannot move running tasks to the cores that are not reserved; trying on", "driver", p.name, "error", err)
		}
		again = time.After(backoff.Delay(failures))
		failures++
	}
}
