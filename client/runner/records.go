package runner

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/model"
)

// seqGap is added to a restored Seq. Reports do not wait for the disk, so the
// previous agent may have sent numbers that it never saved.
const seqGap = 1 << 20

type assignmentRecord struct {
	Alloc *model.Allocation
	Job   *model.Job
}

type progressRecord struct {
	Seq   uint64
	State json.RawMessage
}

// progress is a progressRecord's State.
type progress struct {
	*lifecycle.State
	Published model.Provided `json:",omitzero"`
}

// saved is what the store is known to hold.
type saved struct {
	alloc   *model.Allocation
	digest  [sha256.Size]byte
	seq     uint64
	failure string
	// adopting is that of the saved lifecycle.State.
	adopting bool
}

// save writes what has changed.
func (r *Runner) save() error {
	r.mu.Lock()
	state, err := json.Marshal(progress{r.state, r.published})
	before, now := r.stored, saved{alloc: r.input.Alloc, digest: sha256.Sum256(state), seq: r.seq, adopting: r.state.Adopting()}
	r.mu.Unlock()
	if err != nil {
		return err
	}
	if now.alloc == before.alloc && now.digest == before.digest && now.seq < before.seq+seqGap/2 {
		return nil
	}
	record, err := json.Marshal(progressRecord{now.seq, state})
	changes := []store.Change{{Table: store.Progress, Key: r.id, Value: record}}
	if now.alloc != before.alloc && err == nil {
		var assigned []byte
		assigned, err = json.Marshal(assignmentRecord{now.alloc, now.alloc.Job})
		changes = append(changes, store.Change{Table: store.Assignments, Key: r.id, Value: assigned})
	}
	if err == nil {
		err = r.node.Store.Write(changes...)
	}
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stored = now; before.failure != "" {
		r.wake.Notify()
	}
	if before.adopting && !now.adopting {
		r.changed.Notify()
	}
	return nil
}

// Restore returns a runner, not yet running, for each allocation in the store. It also
// looks at what is on the node, for New and EndUnclaimed.
func Restore(ctx context.Context, node *Node) (map[string]*Runner, error) {
	assignments, err := node.Store.Read(store.Assignments)
	if err != nil {
		return nil, err
	}
	progress, err := node.Store.Read(store.Progress)
	if err != nil {
		return nil, err
	}
	provisions, err := node.Store.Read(store.Provisions)
	if err != nil {
		return nil, err
	}
	runners, jobs := map[string]*Runner{}, map[model.VersionKey]*model.Job{}
	if err := node.survey.look(ctx, node); err != nil {
		return nil, err
	}
	for id, assigned := range assignments {
		r, err := restore(node, assigned, progress[id], provisions[id], jobs)
		if err == nil {
			runners[id] = r
			continue
		}
		node.Logger.Error("the saved record of an allocation is damaged, so its tasks are found by inspection", "alloc_id", id, "error", err)
		if err := node.deleteRecords(id); err != nil {
			return nil, err
		}
	}
	inheritAll(runners)
	node.survey.openIfAllClaimed()
	return runners, nil
}

func restore(node *Node, assignedJSON, progressJSON, provisionsJSON []byte, jobs map[model.VersionKey]*model.Job) (*Runner, error) {
	var assigned assignmentRecord
	var record progressRecord
	state := new(lifecycle.State)
	made := progress{State: state}
	if err := errors.Join(json.Unmarshal(assignedJSON, &assigned), json.Unmarshal(progressJSON, &record)); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(record.State, &made); err != nil {
		return nil, err
	}
	alloc := assigned.Alloc
	if alloc == nil || assigned.Job == nil || assigned.Job.Spec == nil {
		return nil, errors.New("it has no job")
	}
	if jobs[alloc.VersionKey()] == nil {
		jobs[alloc.VersionKey()] = assigned.Job
	}
	alloc.Job = jobs[alloc.VersionKey()]
	if alloc.TaskGroup() == nil || !slices.Equal(taskNames(alloc), slices.Sorted(maps.Keys(state.Tasks))) || slices.Contains(slices.Collect(maps.Values(state.Tasks)), nil) {
		return nil, errors.New("its tasks are not those of its job")
	}

	r := newRunner(node, alloc, state, record.Seq+seqGap)
	if provisionsJSON != nil {
		if err := json.Unmarshal(provisionsJSON, &r.records.values); err != nil {
			return nil, err
		}
	}
	r.published = made.Published
	r.restoredUntil = time.Now().UnixNano()
	r.stored = saved{alloc: r.input.Alloc, digest: sha256.Sum256(record.State), seq: record.Seq, adopting: state.Adopting()}
	if state.Released() {
		r.stored.seq = r.seq // its last report never changes, so any number will do
	} else {
		heir{r}.giveUpIfLost()
		// One that ended under upstream may have left its ports to another.
		if (state.Began || len(state.Held) > 0) && (!state.Adopting() || !state.AllTasksEnded()) {
			node.claims.resume(r, alloc)
		}
		compare(r, node.survey.take(r.id))
	}
	if !state.Inherited {
		r.initProvisions()
	}
	return r, nil
}

// Remove deletes the directory and the records of an allocation whose Run has
// returned. If it is not released, its tasks are killed first.
func (r *Runner) Remove(ctx context.Context) error {
	var left []driver.TaskID
	r.mu.Lock()
	alloc, held := r.input.Alloc, slices.Clone(r.state.Held)
	for name, task := range r.state.Tasks {
		if task.Attempt > 0 && (task.Phase != lifecycle.Dead || task.Leftover) {
			left = append(left, driver.TaskID{AllocID: r.id, Task: name, Attempt: task.Attempt})
		}
	}
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var err error
	for _, id := range left {
		d := r.node.driverOf(alloc, id.Task)
		err = errors.Join(err, r.CallDriver(d, id.Task, func() error { return d.Destroy(ctx, id) }))
	}
	if err == nil {
		err = r.provisions.releaseHeld(ctx, held)
	}
	if err == nil {
		err = r.Dir().Remove()
	}
	if err != nil {
		return fmt.Errorf("removing allocation %s: %w", r.id, err)
	}
	return r.node.deleteRecords(r.id)
}

func (n *Node) deleteRecords(allocID string) error {
	return n.Store.Write(store.Change{Table: store.Assignments, Key: allocID}, store.Change{Table: store.Progress, Key: allocID},
		store.Change{Table: store.Provisions, Key: allocID})
}
