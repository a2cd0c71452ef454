package httpapi

import (
	"cmp"
	"math"
	"slices"

	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var _ = addRoutes([]route{
	{get, "jobs/statuses?include_children", leaderOrStale, readJob.in(listedNamespaces), optionally(listJobStatuses)},
	{put, "jobs/statuses?include_children&prefix&filter&per_page&next_token&reverse", leaderOrStale, perResult, optionally(listJobStatuses)},
})

// statusesRequest names the jobs to show. Without a body, all of the namespace are.
type statusesRequest struct {
	Jobs            []model.JobKey
	IncludeChildren bool
}

func listJobStatuses(r *request, in *statusesRequest) (any, error) {
	r.shows = readJob
	if err := r.demand(func(c *caller) bool { return c.maySomewhere(readJob) }); err != nil {
		return nil, err
	}
	if body, _ := r.jsonBody(); len(body) > 0 && len(in.Jobs) == 0 {
		return nil, badRequest("no jobs in request")
	}
	return reading(func(r *request, v *state.View) (any, error) {
		jobs := r.statusJobs(v, in)
		// A change of status can bring a job onto the page.
		for _, job := range jobs {
			v.JobSummary(job.JobKey)
		}
		return listing[*model.Job]{
			// The job that changed last comes first.
			position: func(j *model.Job) position { return position{created: math.MaxUint64 - j.ModifyIndex, id: j.ID} },
			whole:    func(j *model.Job) any { return view.NewJobVersion(v, j) },
			stub:     func(j *model.Job) any { return view.NewJobStatus(v, j) },
		}.page(r, jobs)
	})(r)
}

func (r *request) statusJobs(v *state.View, in *statusesRequest) (jobs []*model.Job) {
	if len(in.Jobs) == 0 {
		jobs = r.coveredJobs(v, r.param("prefix"))
	}
	seen := map[model.JobKey]bool{}
	for _, key := range in.Jobs {
		key.Namespace = cmp.Or(key.Namespace, r.namespace())
		if !seen[key] && r.caller.may(readJob, key.Namespace) && v.Job(key) != nil {
			jobs, seen[key] = append(jobs, v.Job(key)), true
		}
	}
	return slices.DeleteFunc(jobs, func(j *model.Job) bool {
		_, isChild := j.Parent()
		return isChild && !in.IncludeChildren && !r.flag("include_children")
	})
}
