package client

import (
	"fmt"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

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

	// mu guards the rest. It is taken before any runner's lock.
	mu   sync.Mutex
	byID map[string]*localAlloc
	// collected keeps an out-of-date assignment from starting an allocation
	// again. An entry lasts until the servers forget it too.
	collected map[string]bool
	// index is that of the newest assignments seen since the agent started.
	index uint64
	// silentSince is when heartbeats began to fail, if they are failing.
	silentSince time.Time
	closing     bool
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

func (t *allocTable) silence() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.silentSince
}

// setSilence tells every runner since when heartbeats fail, and reports whether there is any.
func (t *allocTable) setSilence(since time.Time) (hasAllocs bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.silentSince.Equal(since) {
		t.silentSince = since
		for _, alloc := range t.byID {
			alloc.SetSilence(since)
		}
	}
	return len(t.byID) > 0
}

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
	if t.collected[allocID] {
		return nil, model.NotFound.Errorf("Unknown allocation %q: its node has garbage collected it", allocID)
	}
	return nil, model.NotFound.Errorf("Unknown allocation %q", allocID)
}

// assign refuses a full set that is out of date, and with it the changes that
// would follow on its stream.
func (t *allocTable) assign(set *rpc.Assignments) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if set.Full && set.Index < t.index {
		return fmt.Errorf("they are from index %d, and this node has seen index %d", set.Index, t.index)
	}
	if t.index = max(t.index, set.Index); t.closing {
		return nil
	}
	for _, alloc := range set.Allocs {
		t.assignOne(alloc)
	}
	for _, id := range set.Removed {
		t.forget(id)
	}
	if set.Full {
		t.forgetOthers(set.Allocs)
		t.resendReports(set.Allocs)
	}
	t.collectSoon.Notify()
	return nil
}

func (t *allocTable) assignOne(alloc *model.Allocation) {
	switch known := t.byID[alloc.ID]; {
	case known != nil:
		known.Update(alloc)
		known.confirmed = known.confirmed || alloc.Observed.Released
	case alloc.Observed.Released || t.collected[alloc.ID]:
	case alloc.Job == nil || alloc.TaskGroup() == nil || !isID(alloc.ID):
		t.logger.Error("ignoring an assignment without a task group or a proper ID", "alloc_id", alloc.ID)
	default:
		r := runner.New(t.node, alloc)
		r.SetSilence(t.silentSince)
		t.byID[alloc.ID] = &localAlloc{Runner: r}
		t.run(r)
	}
	t.noteSuccessor(alloc)
}

// resendReports tells servers that were restored from a snapshot what has happened since.
func (t *allocTable) resendReports(allocs []*model.Allocation) {
	for _, alloc := range allocs {
		if known := t.byID[alloc.ID]; known != nil {
			known.ReportAgain(alloc.Observed)
		} else if t.collected[alloc.ID] && !alloc.Observed.Released {
			t.reports.add(alloc.ID, model.Observation{
				Seq: alloc.Observed.Seq + 1, Status: api.AllocClientStatusFailed, Released: true,
				Description: "It has ended, and its node no longer has a record of how",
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
	for id := range t.byID {
		if !listed[id] {
			t.forget(id)
		}
	}
	maps.DeleteFunc(t.collected, func(id string, _ bool) bool { return !listed[id] })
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
