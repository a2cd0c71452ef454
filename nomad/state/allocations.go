package state

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// changeAlloc lets change edit a copy of the allocation as it stands now. If it
// returns true, the copy is stored and the allocation's node is told.
func (w *write) changeAlloc(id string, change func(*model.Allocation) bool) {
	stored := w.Alloc(id)
	if stored == nil {
		return
	}
	if alloc := edit(stored); change(alloc) {
		alloc.WantIndex = w.index
		w.putAlloc(stored, alloc)
	}
}

// putAlloc is the only way that an allocation is stored. It keeps all that
// follows from allocations in step: summaries, usage, deployments, successors.
func (w *write) putAlloc(before, after *model.Allocation) {
	after.ModifyIndex, after.ModifyTime = w.index, w.now
	allocs.Put(w.txn, after)
	w.allocChanged(before, after)

	summary := w.summary(after.JobKey())
	countAlloc(summary, before, -1)
	countAlloc(summary, after, +1)
	countInDeployment(w, before, after)

	if before == nil {
		w.usage(after.NodeID).Add(&after.Resources)
		return
	}
	if before.HoldsResources() && !after.HoldsResources() {
		w.usage(after.NodeID).Remove(&after.Resources)
		w.capacityGrew()
		unblockSuccessors(w, after.ID)
	}
	if before.Wanted() && !after.Wanted() {
		// What it holds can now be promised to a successor.
		w.capacityGrew()
	}
	if after.Job.Priority() < before.Job.Priority() {
		// More jobs may now evict it.
		w.capacityGrew()
	}
	if before.Disconnected() && after.Released() {
		markDownIfUnawaited(w, after.NodeID)
	}
}

func (w *write) usage(nodeID string) *model.Usage {
	if w.usages[nodeID] == nil {
		w.usages[nodeID] = w.Usage(nodeID).Clone()
	}
	return w.usages[nodeID]
}

func unblockSuccessors(w *write, releasedID string) {
	for _, successor := range slices.Collect(allocs.Scan(w.txn, byAwaited, key(releasedID))) {
		w.changeAlloc(successor.ID, func(a *model.Allocation) bool {
			a.Awaits = slices.DeleteFunc(slices.Clone(a.Awaits), func(id string) bool { return id == releasedID })
			followDisk(w, a)
			return true
		})
	}
}

// markStopped stops an allocation. That releases it only if nobody could confirm the
// stop: its node never heard of it, or is silent.
func markStopped(alloc *model.Allocation, description string) {
	if alloc.Wanted() {
		alloc.Desired, alloc.DesiredDescription = api.AllocDesiredStatusStop, description
	}
	if !alloc.Assigned() {
		alloc.Withdrawn, alloc.Awaits = true, nil
	}
	if alloc.Disconnected() {
		alloc.Lost = true
	}
}

// markLost gives an allocation up with its node.
func markLost(alloc *model.Allocation, description string) {
	markStopped(alloc, description)
	if !alloc.Released() {
		alloc.Lost = true
	}
}

func (w *write) transition(id string, add model.Transition) {
	w.changeAlloc(id, func(a *model.Allocation) bool {
		before := a.Transition
		a.Transition = model.Transition{
			Migrate:         before.Migrate || add.Migrate,
			Reschedule:      before.Reschedule || add.Reschedule,
			ForceReschedule: before.ForceReschedule || add.ForceReschedule,
			NoShutdownDelay: before.NoShutdownDelay || add.NoShutdownDelay,
		}
		return a.Transition != before
	})
}

func transitionAllocs(w *write, cmd *model.TransitionAllocs) error {
	for _, id := range cmd.AllocIDs {
		if alloc := w.Alloc(id); alloc != nil {
			w.transition(id, cmd.Transition)
			w.evaluate(alloc.JobKey(), cmd.Trigger, nil)
		}
	}
	return nil
}

func reportAllocs(w *write, cmd *model.ReportAllocs) error {
	observe(w, cmd)
	for _, other := range cmd.Others {
		observe(w, other)
	}
	return nil
}

func observe(w *write, cmd *model.ReportAllocs) {
	for _, id := range sortedKeys(cmd.Allocs) {
		before, seen := w.Alloc(id), cmd.Allocs[id]
		if before == nil || before.NodeID != cmd.NodeID || !before.Assigned() || !before.MayRun() || seen.Seq <= before.Observed.Seq {
			continue
		}
		after := edit(before)
		after.Observed = seen
		if seen.WorkDone {
			// This comes first, since the release would send the successor to its node.
			cancelRerun(w, after)
		}
		w.putAlloc(before, after)

		finished := after.Job.RunsToCompletion() && !after.Failed()
		switch ended := after.Wanted() && after.Released(); {
		case ended && !finished:
			w.evaluate(after.JobKey(), model.TriggerAllocFailure, nil)
		case ended && (before.Disconnected() || after.Next != ""):
			// Its stand-in is doing the same work again.
			w.evaluate(after.JobKey(), model.TriggerNodeUpdate, nil)
		case after.Lost && !after.MayRun() && after.Next == "" && after.FollowupEvalID != "":
			// Its successor need not wait for stop_on_client_after any longer.
			w.evaluate(after.JobKey(), model.TriggerNodeUpdate, nil)
		case before.Health() == nil && after.Health() != nil && !unblocksNoUpdate(after):
			w.evaluateIfDeploying(after.DeploymentID)
		case after.CountsAsHealthy() && !before.Serving() && after.Serving() && !unblocksNoUpdate(after) && w.ClusterVersion() >= 2:
			// It counted against max_parallel while it was down.
			w.evaluateIfDeploying(after.DeploymentID)
		}
	}
}

// unblocksNoUpdate is true of a healthy allocation of a service's first version,
// which has no older ones that wait for their turn.
func unblocksNoUpdate(alloc *model.Allocation) bool {
	return alloc.Health().Healthy && alloc.Job.Version == 0 && !alloc.Job.RunsOnEveryNode()
}
