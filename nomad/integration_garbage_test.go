package nomad_test

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// checkNoGarbageIsLeft holds a settled cluster, just after a collection, to having
// nothing that has ended and that no job can need.
func (c *cluster) checkNoGarbageIsLeft(view *state.View) {
	referenced := map[string]bool{}
	for alloc := range view.AllocsByPrefix("") {
		referenced[alloc.EvalID], referenced[alloc.DeploymentID] = true, true
		if why := whyGarbage(view, alloc); why != "" {
			c.t.Errorf("not collected: allocation %.8s of %s, %s", alloc.ID, alloc.JobID, why)
		}
	}
	for eval := range view.EvalsByPrefix("") {
		if !model.EvalIsOpen(eval) && !referenced[eval.ID] {
			c.t.Errorf("not collected: evaluation %.8s of %s", eval.ID, eval.JobID)
		}
	}
	for d := range view.DeploymentsByPrefix("") {
		if !d.Active() && !referenced[d.ID] && d.JobModifyIndex != view.Job(d.JobKey()).JobModifyIndex {
			c.t.Errorf("not collected: deployment %.8s of %s", d.ID, d.JobID)
		}
	}
	for job := range view.JobsByPrefix(api.DefaultNamespace, "") {
		if view.JobSummary(job.JobKey).Status == model.JobDead && (job.Stop || job.RunsToCompletion()) {
			c.t.Errorf("not collected: job %s", job.ID)
		}
	}
}

// hasPendingHeir reports whether a later allocation may yet take over the disk.
func hasPendingHeir(view *state.View, alloc *model.Allocation) bool {
	return slices.ContainsFunc(view.AllocsByJob(alloc.JobKey()), func(heir *model.Allocation) bool {
		return heir.Previous != "" && heir.Group().KeepsDisk && heir.ClientStatus() == api.AllocClientStatusPending
	})
}

func whyGarbage(view *state.View, alloc *model.Allocation) string {
	switch job := view.Job(alloc.JobKey()); {
	case !alloc.Released(), hasPendingHeir(view, alloc):
	case job == nil || job.Stop || alloc.CreateIndex < job.RunIndex:
		return "whose job was stopped"
	case alloc.Replaced():
		return "which was replaced"
	case job.Type() == api.JobTypeSystem && view.Node(alloc.NodeID) == nil:
		return "whose node is gone"
	case job.Type() == api.JobTypeBatch && alloc.Wanted() && alloc.JobModifyIndex != job.JobModifyIndex:
		return "which finished an old version"
	}
	return ""
}
