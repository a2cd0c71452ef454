package jobs

import (
	"cmp"
	"math"
	"slices"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// statusesRequest names the jobs to show. Without a body, all of the namespace are.
type statusesRequest struct {
	Jobs            []model.JobKey
	IncludeChildren bool
}

func listJobStatuses(r *httpapi.Request, in *statusesRequest) (any, error) {
	r.ResultPermission = perm.ReadJob
	if err := r.RequireFunc(func(c *httpapi.Caller) bool { return c.MaySomewhere(perm.ReadJob) }); err != nil {
		return nil, err
	}
	if body, _ := r.JSONBody(); len(body) > 0 && len(in.Jobs) == 0 {
		return nil, httpapi.BadRequest("no jobs in request")
	}
	return httpapi.Blocking(func(r *httpapi.Request, v *state.View) (any, error) {
		jobs := statusJobs(r, v, in)
		// Reading every summary makes a blocking query wake when a job's status starts to match the filter.
		for _, job := range jobs {
			v.JobSummary(job.JobKey)
		}
		return httpapi.Listing[*model.Job]{
			// The job that changed last comes first.
			Position: func(j *model.Job) httpapi.Position {
				return httpapi.Position{Created: math.MaxUint64 - j.ModifyIndex, ID: j.ID}
			},
			Full: func(j *model.Job) any { return view.NewJobVersion(v, lists.AsVisible(r, j)) },
			Stub: func(j *model.Job) any { return view.NewJobStatus(v, j) },
		}.Page(r, jobs)
	})(r)
}

func statusJobs(r *httpapi.Request, v *state.View, in *statusesRequest) (jobs []*model.Job) {
	if len(in.Jobs) == 0 {
		jobs = lists.VisibleJobs(r, v, r.Param("prefix"))
	}
	seen := map[model.JobKey]bool{}
	for _, key := range in.Jobs {
		key.Namespace = cmp.Or(key.Namespace, r.Namespace())
		if !seen[key] && r.Caller.May(perm.ReadJob, key.Namespace) && v.Job(key) != nil {
			jobs, seen[key] = append(jobs, v.Job(key)), true
		}
	}
	return slices.DeleteFunc(jobs, func(j *model.Job) bool {
		_, isChild := j.Parent()
		return isChild && !in.IncludeChildren && !r.Flag("include_children")
	})
}
