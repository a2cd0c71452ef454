package scheduler

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// PreviewResult is what registering a job would do.
type PreviewResult struct {
	// Annotations has an entry for every group, also for those that are removed.
	Annotations    *api.PlanAnnotations
	FailedTGAllocs map[string]*api.AllocationMetric
	// CreatedEvals are the blocked and delayed evaluations that would be opened.
	CreatedEvals []*model.Evaluation
}

// Preview evaluates the cluster as if candidate were registered. It works out the
// candidate's version and indexes itself.
func Preview(cluster Cluster, now time.Time, random *rand.Rand, candidate *model.Job) *PreviewResult {
	r := NewRound(cluster, now, random)
	job := asRegistered(candidate, cluster.Job(candidate.JobKey))
	eval := model.NewEvaluation(r.newID(), job, model.TriggerJobRegister)
	e := r.newEvaluation(job.JobKey, job, []*model.Evaluation{eval})
	e.run()

	result := new(PreviewResult)
	for _, written := range e.plan.Evals {
		isNew := !slices.ContainsFunc(e.known, func(known *model.Evaluation) bool { return known.ID == written.ID })
		if written.ID == eval.ID {
			result.Annotations, result.FailedTGAllocs = written.PlanAnnotations, written.FailedTGAllocs
		} else if isNew {
			written.JobModifyIndex = candidate.JobModifyIndex
			result.CreatedEvals = append(result.CreatedEvals, written)
		}
	}
	return result
}

func asRegistered(candidate, stored *model.Job) *model.Job {
	if stored != nil && stored.SpecHash == candidate.SpecHash && stored.Stop == candidate.Stop {
		return stored
	}
	const future = math.MaxUint64
	job := candidate.Clone()
	job.Version, job.CreateIndex, job.RunIndex, job.JobModifyIndex = 0, future, future, future
	if stored != nil {
		job.Version, job.CreateIndex = stored.Version+1, stored.CreateIndex
		if !stored.Stop {
			job.RunIndex = stored.RunIndex
		}
	}
	return job
}

func (e *evaluation) annotations() *api.PlanAnnotations {
	updates := map[string]*api.DesiredUpdates{}
	for _, spec := range e.job.Groups() {
		updates[spec.Name] = new(api.DesiredUpdates)
	}
	for _, g := range e.groups {
		// Updates that are due count even if they found no place.
		for _, req := range g.updates[:g.queued()-len(g.requests)] {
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
		annotations.PreemptedAllocs = append(annotations.PreemptedAllocs, stubOf(victim))
	}
	return annotations
}

func stubOf(alloc *model.Allocation) *api.AllocationListStub {
	return &api.AllocationListStub{
		ID: alloc.ID, EvalID: alloc.EvalID, Name: alloc.Name(), Namespace: alloc.Namespace,
		NodeID: alloc.NodeID, NodeName: alloc.NodeName,
		JobID: alloc.JobID, JobType: alloc.Job.Type(), JobVersion: alloc.Job.Version, TaskGroup: alloc.GroupName,
		DesiredStatus: alloc.Desired, ClientStatus: alloc.ClientStatus(),
		CreateIndex: alloc.CreateIndex, ModifyIndex: alloc.ModifyIndex,
		CreateTime: alloc.CreateTime.UnixNano(), ModifyTime: alloc.ModifyTime.UnixNano(),
	}
}
