package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/placement"
)

// Why allocations are stopped. Tools match these.
const (
	stopNotNeeded   = "alloc not needed due to job update"
	stopJobStopped  = "alloc not needed as job is stopped"
	stopUpdating    = "alloc is being updated due to job update"
	stopMigrating   = "alloc is being migrated"
	stopDrained     = "alloc was stopped by a drain and is not replaced"
	stopRescheduled = "alloc was rescheduled because it failed"
	stopNodeTainted = "alloc not needed as node is tainted"
	stopLost        = "alloc is lost since its node is down"
	stopReconnected = "alloc not needed due to disconnected client reconnect"
)

// evaluation is the work on one job's plan.
type evaluation struct {
	*Round
	// job is nil if it is purged.
	job  *model.Job
	plan *model.Plan

	// due are the evaluations that the plan answers, and primary is the one of
	// them that new allocations and evaluations refer to.
	due     []*model.Evaluation
	primary *model.Evaluation
	// allEvals are all of the job's stored evaluations.
	allEvals []*model.Evaluation

	// allocs were created since the job was last started, and come oldest first.
	allocs []*model.Allocation
	// holding are all that hold resources, also from before a stop or a purge.
	holding map[slot][]*model.Allocation
	groups  []*group
	// deployment is that of this version of the job, whether active or not.
	deployment *model.Deployment

	// kept counts the allocations that this version's distinct constraints have
	// admitted so far, and planned all that will run once the plan is applied.
	kept, planned *placement.Counts
	followups     []followup

	// These are for the plan's annotations.
	stoppedByGroup map[string]uint64
	evicted        []*model.Allocation
}

// slot is a position in a group that one allocation at a time should fill: an
// index, or a node for a job that runs on every node.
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

func (r *Round) newEvaluation(key model.JobKey, job *model.Job, due []*model.Evaluation) *evaluation {
	e := &evaluation{
		Round: r, job: job, plan: &model.Plan{Job: key},
		due: due, primary: primaryOf(due), allEvals: r.cluster.EvalsByJob(key),
		holding: map[slot][]*model.Allocation{},
		kept:    placement.NewCounts(), planned: placement.NewCounts(),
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
		e.retire(e.allocs, stopJobStopped)
	} else {
		e.reconcile()
		e.placeAll()
		for _, g := range e.groups {
			if g.system != nil {
				g.system.settleGoals()
			}
		}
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
		if g.system != nil {
			g.system.classifyByNode()
		} else {
			g.classifyByIndex()
		}
		e.groups = append(e.groups, g)
	}
	for _, name := range slices.Sorted(maps.Keys(byGroup)) {
		e.retire(byGroup[name], stopNotNeeded)
	}
	// A distinct constraint of the job spans groups, so this needs all of them classified.
	for _, g := range e.groups {
		g.rollOut()
	}
	for _, alloc := range e.allocs {
		if e.inventory.Wanted(alloc) && alloc.HoldsResources() && !alloc.NeedsStandIn() {
			e.countPlanned(alloc, +1)
		}
	}
}

func (e *evaluation) isOnDrainingNode(alloc *model.Allocation) bool {
	node := e.inventory.Node(alloc.NodeID)
	return node != nil && node.DrainCovers(alloc)
}

// countPlanned counts an allocation in, or out if sign is -1.
func (e *evaluation) countPlanned(alloc *model.Allocation, sign int) {
	if node := e.inventory.Node(alloc.NodeID); node != nil {
		e.planned.Add(alloc.GroupName, node, sign)
	}
}

func (e *evaluation) stop(alloc *model.Allocation, stop model.AllocStop) {
	stop.ID = alloc.ID
	e.plan.Stop = append(e.plan.Stop, stop)
	e.inventory.Stop(alloc)
	if stop.PreemptedBy != "" {
		e.evicted = append(e.evicted, alloc)
	}
}

// retire stops allocations that get no replacement. Those that have ended are left
// as they are, except a service's whose slot is removed: if a later version brings
// the slot back, the old failure must not occupy it.
func (e *evaluation) retire(allocs []*model.Allocation, description string) {
	for _, alloc := range allocs {
		switch {
		case !alloc.Wanted() && alloc.Disconnected():
			e.stop(alloc, model.AllocStop{Description: description})
		case !e.inventory.Wanted(alloc):
		case !alloc.Released():
			e.stop(alloc, model.AllocStop{Description: description})
			e.stoppedByGroup[alloc.GroupName]++
		case description == stopNotNeeded && !alloc.Job.RunsToCompletion():
			e.stop(alloc, model.AllocStop{Description: description})
		}
	}
}
