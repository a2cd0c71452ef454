package client

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/runner"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// allocTable holds the allocations that this node has a record of.
type allocTable struct {
	node *runner.Node
	// run starts the runner of a new allocation.
	run         func(*runner.Runner)
	reports     *reportQueue
	logger      hclog.Logger
	collectSoon notify.Chan
	// complete is closed once the node has heard of every allocation that the servers have for it.
	complete     chan struct{}
	completeOnce sync.Once

	// mu guards the rest. It is taken before any runner's lock.
	mu   sync.Mutex
	byID map[string]*localAlloc
	// collected keeps an out-of-date assignment from starting an allocation
	// again. An entry lasts until the servers forget it too.
	collected map[string]ending
	// index is that of the newest assignments seen since the agent started, which came from this cluster.
	index     uint64
	clusterID string
	// silentSince is the time of the last good heartbeat, if they are failing.
	silentSince time.Time
	closing     bool
	// deferred is nil except during a rollback, when it has the allocations that may not start.
	deferred map[string]deferredAlloc
}

// localAlloc is an entry of the allocTable.
type localAlloc struct {
	*runner.Runner
	// confirmed says that the servers know it is released.
	confirmed bool
	// forgotten says that the servers no longer have it.
	forgotten bool
	// hasSuccessor says that its replacement has come to this node.
	hasSuccessor bool
	// displaced says that the servers forgot it and want another in its place, as after a restore.
	displaced bool
	// restored are the older allocations in its place that the servers had then.
	restored []string
}

// ending is how a collected allocation ended, for servers whose restored state does not know.
type ending struct {
	status  string
	stopped bool
}

// restore runs before anything else uses the table.
func (t *allocTable) restore(runners map[string]*runner.Runner) {
	for id, r := range runners {
		t.byID[id] = &localAlloc{Runner: r}
	}
	for _, r := range runners {
		t.noteSuccessor(r.Summary().Alloc)
	}
}

// close has all later assignments ignored.
func (t *allocTable) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closing = true
}

func (t *allocTable) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byID)
}

func (t *allocTable) setSilence(since time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.silentSince.Equal(since) {
		t.silentSince = since
		for _, alloc := range t.byID {
			alloc.SetSilence(since)
		}
	}
}

func (t *allocTable) summaries() map[string]runner.Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.summariesLocked()
}

func (t *allocTable) summariesLocked() map[string]runner.Summary {
	all := make(map[string]runner.Summary, len(t.byID))
	for id, alloc := range t.byID {
		summary := alloc.Summary()
		// One that ended before the servers stopped it also looks wanted here when it is collected.
		summary.Abandoned = summary.Abandoned && alloc.displaced
		summary.Restored = alloc.restored
		all[id] = summary
	}
	return all
}

// anyLive reports whether an allocation that has not been released matches.
func (t *allocTable) anyLive(matches func(*model.Allocation) bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, alloc := range t.byID {
		if summary := alloc.Summary(); summary.ReleasedAt.IsZero() && matches(summary.Alloc) {
			return true
		}
	}
	return false
}

func (t *allocTable) markComplete() { t.completeOnce.Do(func() { close(t.complete) }) }

func (t *allocTable) runners() (all []*runner.Runner) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, alloc := range t.byID {
		all = append(all, alloc.Runner)
	}
	return all
}

func (t *allocTable) find(allocID string) (*runner.Runner, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if alloc := t.byID[allocID]; alloc != nil {
		return alloc.Runner, nil
	}
	if _, collected := t.collected[allocID]; collected {
		return nil, model.NotFound.Errorf("Unknown allocation %q: its node has garbage collected it", allocID)
	}
	return nil, model.NotFound.Errorf("Unknown allocation %q", allocID)
}

// assign refuses a full set that is out of date, and with it the changes that
// would follow on its stream.
func (t *allocTable) assign(set *rpc.Assignments) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if set.ClusterID != "" && set.ClusterID != t.clusterID {
		// Another cluster gets this far only if the node was free to join it.
		if t.clusterID != "" {
			t.index = 0
		}
		t.clusterID = set.ClusterID
	}
	if set.Full && set.Index < t.index {
		return fmt.Errorf("they are from index %d, and this node has seen index %d", set.Index, t.index)
	}
	if t.index = max(t.index, set.Index); t.closing {
		return nil
	}
	for _, alloc := range set.Allocs {
		t.assignOne(alloc, set.Advice[alloc.ID])
	}
	for _, id := range set.Removed {
		t.forget(id)
	}
	if set.Full {
		t.forgetOthers(set.Allocs)
		t.resendReports(set.Allocs)
		t.markComplete()
	}
	t.collectSoon.Notify()
	return nil
}

func (t *allocTable) assignOne(alloc *model.Allocation, advice rpc.Advice) {
	_, collected := t.collected[alloc.ID]
	switch known := t.byID[alloc.ID]; {
	case known != nil:
		known.Update(alloc, advice)
		known.confirmed, known.forgotten = known.confirmed || alloc.Observed.Released, false
	case collected:
	case alloc.Job == nil || alloc.TaskGroup() == nil || !isID(alloc.ID):
		t.logger.Error("ignoring an assignment without a task group or a proper ID", "alloc_id", alloc.ID)
	case t.deferred != nil:
		t.deferred[alloc.ID] = deferredAlloc{alloc, advice}
		return
	default:
		if r := runner.New(t.node, alloc, advice); r != nil {
			if !t.silentSince.IsZero() {
				// The servers have just been heard. By the old time it might stop, and be replaced, at once and again.
				r.SetSilence(time.Now())
			}
			t.byID[alloc.ID] = &localAlloc{Runner: r}
			t.run(r)
		}
	}
	t.noteSuccessor(alloc)
}

// resendReports tells servers that were restored from a snapshot what has happened since.
func (t *allocTable) resendReports(allocs []*model.Allocation) {
	for _, alloc := range allocs {
		if known := t.byID[alloc.ID]; known != nil {
			known.ReportAgain(alloc.Observed)
		} else if ended, collected := t.collected[alloc.ID]; collected && !alloc.Observed.Released {
			t.reports.add(alloc.ID, model.Observation{
				Seq: alloc.Observed.Seq + 1, Status: ended.status, Released: true,
				Description: "It has ended, and its node has collected it",
			})
		}
	}
}

// isID reports whether text can name a directory of its own.
func isID(text string) bool {
	return filepath.IsLocal(text) && filepath.Base(text) == text && text != "."
}

func (t *allocTable) noteSuccessor(alloc *model.Allocation) {
	if previous := t.byID[alloc.Previous]; previous != nil {
		previous.hasSuccessor = true
	}
}

func (t *allocTable) forget(id string) {
	delete(t.collected, id)
	delete(t.deferred, id)
	if alloc := t.byID[id]; alloc != nil {
		alloc.forgotten = true
		alloc.Dismiss()
	}
}

func (t *allocTable) forgetOthers(kept []*model.Allocation) {
	listed := make(map[string]bool, len(kept))
	for _, alloc := range kept {
		listed[alloc.ID] = true
	}
	for id, alloc := range t.byID {
		if !listed[id] {
			t.forget(id)
			own := alloc.Summary().Alloc
			// A restore brings an older allocation back. A newer one is only the heir of one that was collected.
			alloc.restored = nil
			for _, other := range kept {
				if other.CreateIndex <= own.CreateIndex && runner.SameSlot(own, other) {
					alloc.restored = append(alloc.restored, other.ID)
				}
			}
			alloc.displaced = len(alloc.restored) > 0 &&
				slices.ContainsFunc(kept, func(other *model.Allocation) bool { return other.Wanted() && runner.SameSlot(own, other) })
		}
	}
	maps.DeleteFunc(t.deferred, func(id string, _ deferredAlloc) bool { return !listed[id] })
	maps.DeleteFunc(t.collected, func(id string, _ ending) bool { return !listed[id] })
}

func (t *allocTable) confirm(batch map[string]model.Observation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, seen := range batch {
		if alloc := t.byID[id]; alloc != nil && seen.Released {
			alloc.confirmed = true
			t.collectSoon.Notify()
		}
	}
}
