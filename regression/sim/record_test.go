package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// The invariants ask the servers' state only for excuses, which this file gathers. All need the world's lock.

// aftermath is how long after a fault's end the cluster may still be putting things right.
const aftermath = 30 * sec

// record is what has happened to a job, under all its names.
type record struct {
	// job is as it was first submitted, for the settings that never change.
	job
	// hurt says that a fault may have used up its tries.
	hurt bool
	// upsetAt is when a fault or the operator last took one of its instances.
	upsetAt time.Time
	// reruns counts the requests that may run finished work again.
	reruns int
	// countByRun says that a count was changed by submitting the job, which a revert takes back.
	countByRun bool
	// moves counts, by deployment, the allocations that were told to migrate.
	moves    map[string]int
	services map[string]*service
	// disks holds the allocations whose disk was written to, and unfetched those whose disk could not be reached.
	disks     map[string]*process
	unfetched map[string]bool
}

func newRecord(j job) *record {
	return &record{job: j, moves: map[string]int{}, services: map[string]*service{}, disks: map[string]*process{}, unfetched: map[string]bool{}}
}

// renamed is added to the name of a job whose place another takes.
const renamed = "x"

func (w *world) record(jobID string) *record { return w.records[strings.TrimRight(jobID, renamed)] }

func (w *world) hurtAll() {
	for _, r := range w.records {
		r.hurt = true
	}
}

// disturbedSince reports whether a fault, or the wake of one, was in force at or after the moment.
func (w *world) disturbedSince(moment time.Time) bool {
	moment = moment.Add(-aftermath)
	for _, m := range w.machines {
		if m.givenUp.since(moment) {
			return true
		}
	}
	return w.faults.since(moment)
}

func (w *world) restoredSince(moment time.Time) bool {
	// A node may start something on the word of the state that is being replaced.
	return w.restoring || w.restoredAt.After(moment.Add(-aftermath))
}

func (w *world) followNodes(view *state.View) {
	closed := 0
	for _, node := range view.Nodes() {
		if w.machine(node.Name).givenUp.follow(!node.Ready()); !node.Ready() {
			w.hurtAll()
		}
		if !node.Schedulable() {
			closed++
		}
	}
	w.ledger.oneClosed.follow(closed >= 1)
	w.ledger.twoClosed.follow(closed >= 2)
}

func (w *world) followAllocs(before, after *state.View) {
	for now := range after.AllocsByPrefix("") {
		was, r := w.ledger.allocs[now.ID], w.record(now.JobID)
		if w.ledger.allocs[now.ID] = now; !now.Transition.Migrate || was != nil && was.Transition.Migrate {
			continue
		}
		r.moves[now.DeploymentID]++
		if drainIsForced(before.Node(now.NodeID)) || drainIsForced(after.Node(now.NodeID)) || r.Type == api.JobTypeSystem {
			w.ledger.forced[now.ID], r.upsetAt = true, time.Now()
		}
		r.hurt = r.hurt || r.Type == api.JobTypeBatch
	}
}

func drainIsForced(node *model.Node) bool {
	return node != nil && node.Drain != nil && (node.Drain.Deadline < 0 || !node.Drain.ForceDeadline.After(time.Now()))
}

func (w *world) followJobs(before, after *state.View) {
	for was := range before.JobsByPrefix(api.DefaultNamespace, "") {
		now := after.Job(was.JobKey)
		if now == nil || now.Stop || now.RunIndex != was.RunIndex {
			w.record(was.ID).upsetAt = time.Now()
			continue
		}
		if count := now.Group(groupName).Count; count != was.Group(groupName).Count {
			w.noteScaling(now.ID)
		}
		// The operator's own releases only go up.
		older, _ := releaseOf(was)
		newer, _ := releaseOf(now)
		if newer < older {
			w.ledger.reverts[now.VersionKey()] = true
		}
		// A release may be what makes room for an instance that has no node, so it need not wait for that one.
		if newer != older && slices.ContainsFunc(slices.Concat(before.BlockedEvals(), after.BlockedEvals()), func(eval *model.Evaluation) bool { return eval.JobID == now.ID }) {
			w.record(now.ID).upsetAt = time.Now()
		}
	}
}

func (w *world) isRevert(d *model.Deployment) bool {
	return w.ledger.reverts[model.VersionKey{JobKey: d.JobKey(), JobModifyIndex: d.JobModifyIndex}]
}
