package httpapi

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var errJobNotFound = notFound("job not found")

func pageJobs(r *request, v *state.View, jobs []*model.Job) (any, error) {
	// A change of status can bring a job onto the page.
	for _, job := range jobs {
		v.JobSummary(job.JobKey)
	}
	return listing[*model.Job]{
		position: func(j *model.Job) position { return position{namespace: j.Namespace, id: j.ID} },
		whole: func(j *model.Job) any {
			// A filter tells what it reads, a guess at a time.
			if !r.caller.may(readJob, j.Namespace) {
				return view.NewJobStub(v, j, true)
			}
			return view.NewJobVersion(v, j)
		},
		stub: func(j *model.Job) any { return view.NewJobStub(v, j, r.flag("meta")) },
	}.page(r, jobs)
}

func listJobs(r *request, v *state.View) (any, error) {
	return pageJobs(r, v, r.coveredJobs(v, r.param("prefix")))
}

func (r *request) coveredJobs(v *state.View, prefix string) []*model.Job {
	return keep(v.JobsByPrefix(r.namespace(), prefix), func(j *model.Job) bool { return r.covers(j.Namespace) })
}

func getJob(r *request, v *state.View) (any, error) {
	job := v.Job(r.jobKey())
	if job == nil {
		return nil, errJobNotFound
	}
	return view.NewJob(v, job), nil
}

func getJobSummary(r *request, v *state.View) (any, error) {
	summary := v.JobSummary(r.jobKey())
	if summary == nil {
		return nil, errJobNotFound
	}
	return view.NewJobSummary(summary), nil
}

// incarnation is the index before which things belong to a purged job of the
// same name. It is 0 if nothing is to be left out.
func incarnation(r *request, v *state.View) uint64 {
	if job := v.Job(r.jobKey()); job != nil && !r.flag("all") {
		return job.CreateIndex
	}
	return 0
}

func listJobAllocs(r *request, v *state.View) (any, error) {
	since := incarnation(r, v)
	return pageAllocs(r, v, slices.DeleteFunc(v.AllocsByJob(r.jobKey()), func(a *model.Allocation) bool { return a.Job.CreateIndex < since }))
}

func listJobEvals(r *request, v *state.View) (any, error) {
	since := incarnation(r, v)
	return pageEvals(r, slices.DeleteFunc(v.EvalsByJob(r.jobKey()), func(e *model.Evaluation) bool { return e.CreateIndex < since }))
}

func listJobDeployments(r *request, v *state.View) (any, error) {
	return pageDeployments(r, v, v.DeploymentsByJob(r.jobKey()))
}

func getJobDeployment(r *request, v *state.View) (any, error) {
	if latest := v.LatestDeployment(r.jobKey()); latest != nil {
		return view.NewDeployment(v, latest), nil
	}
	return null, nil
}

func getJobSubmission(r *request, v *state.View) (any, error) {
	if r.param("version") == "" {
		return nil, badRequest("the query parameter \"version\" is required")
	}
	source := v.JobSource(r.jobKey(), r.number("version"))
	if source == nil {
		return nil, notFound("job source not found")
	}
	return view.NewJobSubmission(source), nil
}

func listJobVersions(r *request, v *state.View) (any, error) {
	stored := v.JobVersions(r.jobKey())
	if len(stored) == 0 {
		return nil, notFound("job versions not found")
	}
	diffs, err := r.versionDiffs(stored)
	if err != nil {
		return nil, err
	}
	versions := view.Each(stored, func(j *model.Job) *api.Job { return view.NewJobVersion(v, j) })
	return struct {
		Versions []*api.Job
		Diffs    []*api.JobDiff
		queryMeta
	}{Versions: versions, Diffs: diffs, queryMeta: r.meta(v.Index())}, nil
}
