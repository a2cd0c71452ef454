package state

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// cancelRerun keeps batch work from running again that finished by itself while its allocation
// was being stopped. It edits done. A successor that has reached its node is left to run.
func cancelRerun(w *write, done *model.Allocation) {
	job := w.Job(done.JobKey())
	if done.Wanted() && !done.Transition.Migrate || !done.Observed.Released ||
		job == nil || !job.RunsToCompletion() || job.JobModifyIndex != done.JobModifyIndex {
		return
	}
	var successors []string
	for next := w.Alloc(done.Next); next != nil; next = w.Alloc(next.Next) {
		if next.Assigned() {
			return
		}
		successors = append(successors, next.ID)
	}
	for _, id := range successors {
		w.changeAlloc(id, func(a *model.Allocation) bool {
			markStopped(a, model.StopWorkDone)
			a.DesiredDescription = model.StopWorkDone
			return true
		})
	}
	if done.Wanted() {
		done.Desired, done.WantIndex = api.AllocDesiredStatusStop, w.index
	}
	done.DesiredDescription = model.StopWorkDone
	// A successor may be waiting for room, or for a silent node.
	w.evaluate(job.JobKey, model.TriggerNodeUpdate, nil)
}

// repeatsFinishedWork reports whether a plan takes work for unfinished whose end has been reported since.
func repeatsFinishedWork(w *write, plan *model.Plan) bool {
	if w.ClusterVersion() < 2 {
		return false
	}
	for _, stop := range plan.Stop {
		if stop.Lost || stop.PreemptedBy != "" {
			if alloc := w.Alloc(stop.ID); alloc != nil && alloc.Observed.WorkDone {
				return true
			}
		}
	}
	for _, alloc := range plan.Place {
		if alloc.Previous == "" {
			continue
		}
		if previous := w.Alloc(alloc.Previous); previous != nil && previous.DesiredDescription == model.StopWorkDone && previous.JobModifyIndex == alloc.JobModifyIndex {
			return true
		}
	}
	return false
}
