package state

import (
	"slices"

	"github.com/drover/drover/model"
)

func anyUnreleased(list []*model.Allocation) bool {
	return slices.ContainsFunc(list, func(a *model.Allocation) bool { return !a.Released() })
}

func collect(w *write, cmd *model.Collect) error {
	for _, version := range cmd.Jobs {
		collectJob(w, version)
	}
	for _, id := range cmd.Allocs {
		if alloc := w.Alloc(id); alloc != nil && alloc.Released() {
			deleteAlloc(w, alloc)
		}
	}
	for _, id := range cmd.Evals {
		if eval := w.Eval(id); eval != nil && (cmd.OpenEvals || !model.EvalIsOpen(eval)) {
			w.deleteEval(eval)
		}
	}
	for _, id := range cmd.Deployments {
		if deployment := w.Deployment(id); deployment != nil && !deployment.Active() {
			deployments.Delete(w.txn, deployment)
		}
	}
	for _, id := range cmd.Nodes {
		if node := w.Node(id); node != nil && !node.Ready() && !anyUnreleased(w.AllocsByNode(id)) {
			nodes.Delete(w.txn, node)
			w.nodeChanged(node, nil)
		}
	}
	return nil
}

// collectJob deletes a dead job together with its allocations and evaluations:
// a batch job that outlived its allocations would run again.
func collectJob(w *write, version model.VersionKey) {
	job := w.Job(version.JobKey)
	if job == nil || job.VersionKey() != version {
		return
	}
	summary := w.summary(job.JobKey)
	if jobStatus(job, summary) != model.JobDead || summary.OpenEvals > 0 {
		return
	}
	for _, alloc := range w.AllocsByJob(job.JobKey) {
		if alloc.Released() {
			deleteAlloc(w, alloc)
		}
	}
	for _, eval := range w.EvalsByJob(job.JobKey) {
		w.deleteEval(eval)
	}
	w.deleteJob(job)
}

func deleteAlloc(w *write, alloc *model.Allocation) {
	countAlloc(w.summary(alloc.JobKey()), alloc, -1)
	allocs.Delete(w.txn, alloc)
	w.allocChanged(alloc, nil)
}
