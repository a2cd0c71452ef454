package state

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

func commitPlans(w *write, cmd *model.CommitPlans) error {
	for _, plan := range cmd.Plans {
		if planIsCurrent(w, plan) {
			applyPlan(w, plan)
		} else {
			w.outcome.Refused++
		}
	}
	return nil
}

// planIsCurrent reports whether what the scheduler relied on is still true. Only
// the scheduler takes capacity, so that needs no second check.
func planIsCurrent(w *write, plan *model.Plan) bool {
	job := w.Job(plan.Job)
	if job == nil {
		return plan.JobModifyIndex == 0 && len(plan.Place)+len(plan.Update) == 0
	}
	if job.JobModifyIndex != plan.JobModifyIndex || job.Stop && len(plan.Place) > 0 || repeatsFinishedWork(w, plan) {
		return false
	}
	stopping := make(map[string]bool, len(plan.Stop))
	for _, stop := range plan.Stop {
		stopping[stop.ID] = true
	}
	for _, alloc := range plan.Place {
		if node := w.Node(alloc.NodeID); node == nil || !node.Schedulable() || versionFor(w, job, alloc) == nil {
			return false
		}
		// A roll-out that has just been given up must take down nothing more.
		if deployment := w.Deployment(alloc.DeploymentID); deployment != nil && !deployment.Active() {
			return false
		}
		for _, id := range alloc.Awaits {
			// The plan that was to stop it has been refused.
			if other := w.Alloc(id); other != nil && other.Wanted() && !other.Released() && !stopping[id] {
				return false
			}
		}
	}
	return true
}

// versionFor finds the version of the job that a new allocation is to run.
func versionFor(w *write, job *model.Job, alloc *model.Allocation) *model.Job {
	if job.JobModifyIndex == alloc.JobModifyIndex {
		return job
	}
	candidates := w.JobVersions(job.JobKey)
	if previous := w.Alloc(alloc.Previous); previous != nil {
		candidates = append(candidates, previous.Job)
	}
	for _, candidate := range candidates {
		if candidate.JobModifyIndex == alloc.JobModifyIndex {
			return candidate
		}
	}
	return nil
}

func applyPlan(w *write, plan *model.Plan) {
	job := w.Job(plan.Job)
	for _, end := range plan.EndDeployments {
		w.endDeployment(w.Deployment(end.ID), end.Status, end.Description)
	}
	if plan.Deployment != nil {
		extendDeployment(w, plan.Deployment)
	}
	for _, stop := range plan.Stop {
		applyStop(w, plan.Job, stop)
	}
	for _, update := range plan.Update {
		w.changeAlloc(update.ID, func(a *model.Allocation) bool {
			a.Job, a.JobModifyIndex = job, job.JobModifyIndex
			a.EvalID = update.EvalID
			if a.DeploymentID != update.DeploymentID {
				a.DeploymentID, a.Canary = update.DeploymentID, false
			}
			return a.Wanted() && !a.Released()
		})
	}
	for _, followup := range plan.Followups {
		w.changeAlloc(followup.ID, func(a *model.Allocation) bool {
			a.FollowupEvalID = followup.EvalID
			return true
		})
	}
	if len(plan.Place) > 0 && w.blockedOnSwap(plan.Job) {
		// The deadline was not applied during that wait, and may have passed.
		renewDeadlines(w, w.LatestDeployment(plan.Job))
	}
	for i, alloc := range plan.Place {
		if i > 0 {
			alloc.ShareWith(plan.Place[i-1])
		}
		place(w, job, alloc)
	}
	for _, eval := range plan.Evals {
		w.putEval(eval)
	}
	if plan.Queued != nil {
		w.setQueued(plan.Job, plan.Queued)
	}
}

func applyStop(w *write, planned model.JobKey, stop model.AllocStop) {
	w.changeAlloc(stop.ID, func(a *model.Allocation) bool {
		if a.Wanted() && stop.PreemptedBy != "" {
			a.Desired, a.DesiredDescription = api.AllocDesiredStatusEvict, stop.Description
			a.PreemptedBy = stop.PreemptedBy
		}
		// A node that came back meanwhile can confirm the stop itself.
		if node := w.Node(a.NodeID); stop.Lost && (node == nil || !node.Ready()) {
			markLost(a, stop.Description)
		} else {
			markStopped(a, stop.Description)
		}
		return true
	})
	if alloc := w.Alloc(stop.ID); alloc != nil && alloc.JobKey() != planned {
		w.evaluate(alloc.JobKey(), model.TriggerPreemption, nil)
	}
}

func place(w *write, job *model.Job, alloc *model.Allocation) {
	alloc.Job = versionFor(w, job, alloc)
	alloc.CreateIndex, alloc.WantIndex, alloc.CreateTime = w.index, w.index, w.now
	alloc.Awaits = slices.DeleteFunc(slices.Clone(alloc.Awaits), func(id string) bool {
		other := w.Alloc(id)
		return other == nil || !other.HoldsResources()
	})
	alloc.UnswappedNode = unswappedAmong(w, alloc.Awaits)
	if alloc.Canary && w.ClusterVersion() >= 2 {
		// The promotion may have come while the plan was being written.
		deployment := w.Deployment(alloc.DeploymentID)
		alloc.Canary = deployment == nil || !deployment.Groups[alloc.GroupName].Promoted
	}
	replaced := alloc.Previous
	followDisk(w, alloc)
	w.putAlloc(nil, alloc)
	if job.RunsOnEveryNode() && alloc.JobModifyIndex != job.JobModifyIndex {
		// This node may be the only one left for a canary.
		if deployment := w.LatestDeployment(job.JobKey); deployment != nil {
			w.evaluateIfDeploying(deployment.ID)
		}
	}
	if replaced != "" {
		w.changeAlloc(replaced, func(a *model.Allocation) bool {
			a.Next = alloc.ID
			return true
		})
	}
}

// followDisk points an allocation that no node has heard of at the predecessor that
// has its data. The scheduler cannot: a held predecessor may reach its node, and
// take the data, while the plan that stops it is being written.
func followDisk(w *write, alloc *model.Allocation) {
	if alloc.Previous == "" || w.ClusterVersion() < 2 || !alloc.Group().KeepsDisk {
		return
	}
	if previous := w.Alloc(alloc.Previous); previous != nil {
		alloc.Previous = previous.DiskHolder(w).ID
	}
}
