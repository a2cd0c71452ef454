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
		isNew := !slices.ContainsFunc(e.allEvals, func(known *model.Evaluation) bool { return known.ID == written.ID })
		if written.ID == eval.ID {
			result.Annotations, result.FailedTGAllocs = written.PlanAnnotations, written.FailedTGAllocs
		} else if isNew {
			written.JobModifyIndex = candidate.JobModifyIndex
			result.CreatedEvals = append(result.CreatedEvals, written)
		}
	}
	return result
}

// asRegistered returns the version that the state store would make of the candidate.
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
