package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover/drover/model"
)

// Why allocations are stopped. Tools match these.
const (
	stopNotNeeded   = "alloc not needed due to job update"
	stopJobStopped  = "alloc not needed as job is stopped"
	stopUpdating    = "alloc is being updated due to job update"
	stopMigrating   = "alloc is being migrated"
	stopRescheduled = "alloc was rescheduled because it failed"
	stopNodeTainted = "alloc not needed as node is tainted"
	stopLost        = "alloc is lost since its node is down"
	stopReconnected = "alloc not needed due to disconnected client reconnect"
)

// evaluation is the making of one job's plan.
type evaluation struct {
	*Round
	// job is nil if it is purged.
	job  *model.Job
	plan *model.Plan

	given []*model.Evaluation
	// primary is the given evaluation that placements and new evaluations point to.
	primary *model.Evaluation
	// known is all of the job's evaluations.
	known []*model.Evaluation

	// allocs are those of the job's present run, oldest first.
	allocs []*model.Allocation
	// holding are those of any run that hold resources.
	holding map[slot][]*model.Allocation
	groups  []*group
	// deployment is that of this version of the job, whether active or not.
	deployment *model.Deployment

	// settled counts the allocations that have a right to their node under this
	// version, and present those that will be there after the plan.
	settled, present *census
	delays           []delay

	// These are for previews.
	stoppedByGroup map[string]uint64
	evicted        []*model.Allocation
}

// slot is what one allocation at a time should fill: an index, or a node.
type slot struct {
	group string
	index int
	node  string
}

func slotOf(alloc *model.Allocation) slot {
	if alloc.Job.RunsOnEveryNode() {
		return slot{group: alloc.GroupName, node: alloc.NodeID}
	}
	return slot{group: alloc.GroupName, index: alloc.Index}
}

func (r *Round) newEvaluation(key model.JobKey, job *model.Job, given []*model.Evaluation) *evaluation {
	e := &evaluation{
		Round: r, job: job, plan: &model.Plan{Job: key},
		given: given, primary: primaryOf(given), known: r.cluster.EvalsByJob(key),
		holding: map[slot][]*model.Allocation{},
		settled: newCensus(), present: newCensus(),
		stoppedByGroup: map[string]uint64{},
	}
	if job != nil {
		e.plan.JobModifyIndex = job.JobModifyIndex
	}
	for _, alloc := range r.cluster.AllocsByJob(key) {
		if alloc.HoldsResources() {
			e.holding[slotOf(alloc)] = append(e.holding[slotOf(alloc)], alloc)
		}
		if job == nil || alloc.CreateIndex >= job.RunIndex {
			e.allocs = append(e.allocs, alloc)
		}
	}
	slices.SortFunc(e.allocs, func(a, b *model.Allocation) int {
		return cmp.Or(cmp.Compare(a.CreateIndex, b.CreateIndex), cmp.Compare(a.Index, b.Index), cmp.Compare(a.ID, b.ID))
	})
	return e
}

func (e *evaluation) run() {
	e.findDeployment()
	if e.job == nil || e.job.Stop || e.job.IsParent() {
		e.dismiss(e.allocs, stopJobStopped)
	} else {
		e.reconcile()
		e.placeAll()
	}
	e.record()
}

// reconcile works out what should exist. It stops and updates allocations at
// once, and leaves requests for new ones with the groups.
func (e *evaluation) reconcile() {
	byGroup := map[string][]*model.Allocation{}
	for _, alloc := range e.allocs {
		byGroup[alloc.GroupName] = append(byGroup[alloc.GroupName], alloc)
	}
	for _, spec := range e.job.Groups() {
		g := e.newGroup(spec, byGroup[spec.Name])
		delete(byGroup, g.name)
		if e.job.RunsOnEveryNode() {
			g.sortByNode()
		} else {
			g.sortByIndex()
		}
		e.groups = append(e.groups, g)
	}
	for _, name := range slices.Sorted(maps.Keys(byGroup)) {
		e.dismiss(byGroup[name], stopNotNeeded)
	}
	// A distinct constraint of the job spans groups, so this needs all of them sorted.
	for _, g := range e.groups {
		g.rollOut()
	}
	for _, alloc := range e.allocs {
		if e.wanted(alloc) && alloc.HoldsResources() && !standsAside(alloc) {
			e.countPresent(alloc, +1)
		}
	}
}

func (e *evaluation) countPresent(alloc *model.Allocation, sign int) {
	if h := e.host(alloc.NodeID); h != nil {
		e.present.add(alloc.GroupName, h.Node, sign)
	}
}

func (e *evaluation) stop(alloc *model.Allocation, stop model.AllocStop) {
	stop.ID = alloc.ID
	e.plan.Stop = append(e.plan.Stop, stop)
	e.markStopped(alloc)
	if stop.PreemptedBy != "" {
		e.evicted = append(e.evicted, alloc)
	}
}

// dismiss stops allocations that get no successor. Finished work stays
// on record, but a failure must not hold a slot that a later version brings back.
func (e *evaluation) dismiss(allocs []*model.Allocation, description string) {
	for _, alloc := range allocs {
		switch {
		case !alloc.Wanted() && alloc.Disconnected():
			e.stop(alloc, model.AllocStop{Description: description})
		case !e.wanted(alloc):
		case !alloc.Released():
			e.stop(alloc, model.AllocStop{Description: description})
			e.stoppedByGroup[alloc.GroupName]++
		case description == stopNotNeeded && !alloc.Job.RunsToCompletion():
			e.stop(alloc, model.AllocStop{Description: description})
		}
	}
}
