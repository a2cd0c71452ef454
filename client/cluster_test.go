package client

import (
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/fake"
	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const sec = time.Second

// servers is an rpc.NodeService for one node.
type servers struct {
	mu      sync.Mutex
	allocs  map[string]*model.Allocation
	index   uint64
	changed chan struct{}

	down, refuseReports, expired, deaf bool
	// stale gives sets the index 0.
	stale         bool
	facts         model.NodeFacts
	registrations int
	drains        []api.DrainSpec
	advice        rpc.Advice
	// stopped holds what the client has asked to have replaced, if it is wanted.
	stopped []string
}

func (s *servers) Invoke(_ context.Context, call *rpc.Invocation) (json.RawMessage, error) {
	return nil, rpc.UnknownMethod(call)
}

func (s *servers) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index++
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *servers) put(alloc *model.Allocation) {
	s.edit(func() { alloc.WantIndex, s.allocs[alloc.ID] = s.index, alloc })
}

func (s *servers) alloc(id string) *model.Allocation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return f.Clone(s.allocs[id])
}

func (s *servers) change(id string, change func(*model.Allocation)) {
	s.edit(func() {
		alloc := f.Clone(s.allocs[id])
		change(alloc)
		alloc.WantIndex, s.allocs[id] = s.index, alloc
	})
}

func (s *servers) stop(id string) { s.change(id, func(a *model.Allocation) { a.Desired = "stop" }) }

func (s *servers) call(do func() error) (err error) {
	s.edit(func() {
		if err = model.ErrNoLeader; !s.down {
			err = do()
		}
	})
	return err
}

var testLease = &rpc.Lease{TTL: 10 * sec, Servers: []string{"one"}}

func (s *servers) RegisterNode(_ context.Context, r *rpc.Registration) (*rpc.Lease, error) {
	return testLease, s.call(func() error {
		s.facts, s.expired = r.Facts, false
		s.registrations++
		return nil
	})
}

func (s *servers) Heartbeat(context.Context, rpc.NodeCredentials) (*rpc.Lease, error) {
	return testLease, s.call(func() error {
		if s.deaf {
			return model.ErrNoLeader
		} else if s.expired {
			return model.Unregistered.Errorf("expired")
		}
		return nil
	})
}

func (s *servers) ReportAllocs(_ context.Context, report *rpc.StatusReport) error {
	return s.call(func() error {
		if s.refuseReports {
			return model.ErrNoLeader
		}
		s.stopped = append(s.stopped, report.Stopped...)
		for id, seen := range report.Allocs {
			if alloc := s.allocs[id]; alloc != nil && alloc.MayRun() && seen.Seq > alloc.Observed.Seq {
				s.allocs[id] = new(*alloc)
				s.allocs[id].Observed = seen
			}
		}
		return nil
	})
}

func (s *servers) DrainSelf(_ context.Context, request *rpc.SelfDrain) error {
	return s.call(func() error {
		s.drains = append(s.drains, request.Spec)
		return nil
	})
}

func (s *servers) WatchAssignments(ctx context.Context, _ rpc.NodeCredentials, receive func(*rpc.Assignments) error) error {
	var sent map[string]*model.Allocation
	for {
		s.mu.Lock()
		set, now, changed, down := &rpc.Assignments{Index: s.index, Full: sent == nil}, maps.Clone(s.allocs), s.changed, s.down
		set.Advice = map[string]rpc.Advice{}
		for id := range now {
			set.Advice[id] = s.advice
		}
		if s.stale {
			set.Index = 0
		}
		s.mu.Unlock()
		if down {
			return model.ErrNoLeader
		}
		for id, alloc := range now {
			if sent[id] == nil || sent[id].WantIndex != alloc.WantIndex {
				set.Allocs = append(set.Allocs, alloc)
			}
			delete(sent, id)
		}
		set.Removed, sent = slices.Collect(maps.Keys(sent)), now
		if set.Full || len(set.Allocs)+len(set.Removed) > 0 {
			if err := receive(set); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

// cluster is a client with fake servers and a fake driver.
type cluster struct {
	*servers
	t      testing.TB
	driver *fake.Driver
	config Config
	client *Client
}

func newCluster(t testing.TB) *cluster {
	c := &cluster{t: t, driver: fake.New(f.Driver), servers: &servers{allocs: map[string]*model.Allocation{}, changed: make(chan struct{})}}
	c.config = Config{
		Dev: true, StateDir: t.TempDir(), AllocDir: t.TempDir(), NetworkInterface: "lo",
		GCDiskUsageThreshold: 100, GCInodeUsageThreshold: 100, Drivers: []driver.Driver{c.driver}, Servers: c.servers,
	}
	t.Cleanup(func() { c.client.Shutdown() })
	c.start()
	return c
}

// simulate runs a test in virtual time.
func simulate(t *testing.T, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) { test(t, newCluster(t)) })
}

func (c *cluster) start() {
	var err error
	c.client, err = New(c.config)
	must.NoError(c.t, err)
}

func (c *cluster) restart() {
	c.client.Shutdown()
	c.start()
}

// crash loses whatever the client has not saved yet.
func (c *cluster) crash() {
	must.NoError(c.t, c.client.store.Close())
	c.client.Shutdown()
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (c *cluster) seen(id string) model.Observation { return c.alloc(id).Observed }

func (c *cluster) lastEvent(id, task string) *api.TaskEvent {
	events := c.seen(id).Tasks[task].Events
	return events[len(events)-1]
}

func (c *cluster) path(parts ...string) string {
	return filepath.Join(c.config.AllocDir, filepath.Join(parts...))
}

func (c *cluster) allocDirs() []string {
	names, err := fs.Glob(os.DirFS(c.config.AllocDir), "*")
	must.NoError(c.t, err)
	return names
}

func service(id string, options ...f.Option) *model.Allocation {
	return f.Alloc(id, "service", f.Task("t", options...))
}

func batch(id string, options ...f.Option) *model.Allocation {
	return f.Alloc(id, "batch", f.Task("t", options...))
}

func attempt(id string, n int) driver.TaskID {
	return driver.TaskID{AllocID: id, Task: "t", Attempt: n}
}

// story joins the messages of a task's events.
func (c *cluster) story(id, task string) (text string) {
	for _, event := range c.seen(id).Tasks[task].Events {
		text += event.DisplayMessage + "\n"
	}
	return text
}

// running lists the attempts that run, in the order of their starts.
func (c *cluster) running() (ids []string) {
	for _, p := range c.driver.Processes() {
		if p.State == driver.Running {
			ids = append(ids, p.Task.ID.String())
		}
	}
	return ids
}
