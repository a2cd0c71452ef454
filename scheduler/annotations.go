package scheduler

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// annotations sums up the plan for `job plan` and for the evaluations.
func (e *evaluation) annotations() *api.PlanAnnotations {
	updates := map[string]*api.DesiredUpdates{}
	for _, spec := range e.job.Groups() {
		updates[spec.Name] = new(api.DesiredUpdates)
	}
	for _, g := range e.groups {
		// Updates that are due count even if they found no node.
		for _, req := range g.updates[:min(g.queued()-len(g.requests), len(g.updates))] {
			g.countUpdate(req)
		}
		updates[g.name] = new(g.counts)
	}
	for name, stopped := range e.stoppedByGroup {
		if updates[name] == nil {
			updates[name] = new(api.DesiredUpdates)
		}
		updates[name].Stop += stopped
	}
	annotations := &api.PlanAnnotations{DesiredTGUpdates: updates}
	for _, victim := range e.evicted {
		annotations.PreemptedAllocs = append(annotations.PreemptedAllocs, allocStub(victim))
	}
	return annotations
}

func allocStub(alloc *model.Allocation) *api.AllocationListStub {
	return &api.AllocationListStub{
		ID: alloc.ID, EvalID: alloc.EvalID, Name: alloc.Name(), Namespace: alloc.Namespace,
		NodeID: alloc.NodeID, NodeName: alloc.NodeName,
		JobID: alloc.JobID, JobType: alloc.Job.Type(), JobVersion: alloc.Job.Version, TaskGroup: alloc.GroupName,
		DesiredStatus: alloc.Desired, ClientStatus: alloc.ClientStatus(),
		CreateIndex: alloc.CreateIndex, ModifyIndex: alloc.ModifyIndex,
		CreateTime: alloc.CreateTime.UnixNano(), ModifyTime: alloc.ModifyTime.UnixNano(),
	}
}
