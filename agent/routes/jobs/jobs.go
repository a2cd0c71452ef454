package jobs

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/jobspec/credentials"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var errJobNotFound = httpapi.NotFound("job not found")

func listJobs(r *httpapi.Request, v *state.View) (any, error) {
	return lists.PageJobs(r, v, lists.VisibleJobs(r, v, r.Param("prefix")))
}

func getJob(r *httpapi.Request, v *state.View) (any, error) {
	job := v.Job(r.JobKey())
	if job == nil {
		return nil, errJobNotFound
	}
	return view.NewJob(v, lists.AsVisible(r, job)), nil
}

func getJobSummary(r *httpapi.Request, v *state.View) (any, error) {
	summary := v.JobSummary(r.JobKey())
	if summary == nil {
		return nil, errJobNotFound
	}
	return view.NewJobSummary(summary), nil
}

// jobCreateIndex is the index before which allocations and evaluations belong to a
// purged job of the same ID. It is 0 with ?all, or if there is no job.
func jobCreateIndex(r *httpapi.Request, v *state.View) uint64 {
	if job := v.Job(r.JobKey()); job != nil && !r.Flag("all") {
		return job.CreateIndex
	}
	return 0
}

func listJobAllocs(r *httpapi.Request, v *state.View) (any, error) {
	since := jobCreateIndex(r, v)
	return lists.PageAllocs(r, v, slices.DeleteFunc(v.AllocsByJob(r.JobKey()), func(a *model.Allocation) bool { return a.Job.CreateIndex < since }))
}

func listJobEvals(r *httpapi.Request, v *state.View) (any, error) {
	since := jobCreateIndex(r, v)
	return pageEvals(r, slices.DeleteFunc(v.EvalsByJob(r.JobKey()), func(e *model.Evaluation) bool { return e.CreateIndex < since }))
}

func listJobDeployments(r *httpapi.Request, v *state.View) (any, error) {
	return pageDeployments(r, v, v.DeploymentsByJob(r.JobKey()))
}

func getJobDeployment(r *httpapi.Request, v *state.View) (any, error) {
	if latest := v.LatestDeployment(r.JobKey()); latest != nil {
		return view.NewDeployment(v, latest), nil
	}
	return httpapi.Null, nil
}

func getJobSubmission(r *httpapi.Request, v *state.View) (any, error) {
	if r.Param("version") == "" {
		return nil, httpapi.BadRequest("the query parameter \"version\" is required")
	}
	source, job := v.JobSource(r.JobKey(), r.Number("version")), v.JobVersion(r.JobKey(), r.Number("version"))
	if source == nil || job == nil {
		return nil, httpapi.NotFound("job source not found")
	}
	// It is all or nothing, since variables and functions can build a credential from any part of the text.
	if !perm.MaySubmit(r.Caller, job.Namespace, job.Spec) && credentials.In(job.Spec) {
		return nil, model.Denied.Errorf("%v: the job has credentials, so only a token that may submit it can read its source", model.ErrDenied)
	}
	return view.NewJobSubmission(source), nil
}

func listJobVersions(r *httpapi.Request, v *state.View) (any, error) {
	stored := v.JobVersions(r.JobKey())
	if len(stored) == 0 {
		return nil, httpapi.NotFound("job versions not found")
	}
	diffs, err := versionDiffs(r, stored)
	if err != nil {
		return nil, err
	}
	versions := view.Each(stored, func(j *model.Job) *api.Job { return view.NewJobVersion(v, lists.AsVisible(r, j)) })
	return struct {
		Versions []*api.Job
		Diffs    []*api.JobDiff
		httpapi.QueryMeta
	}{Versions: versions, Diffs: diffs, QueryMeta: r.QueryMeta(v.Index())}, nil
}
