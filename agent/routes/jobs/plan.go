package jobs

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/jobs"
)

type planResponse struct {
	Annotations        *api.PlanAnnotations
	FailedTGAllocs     map[string]*api.AllocationMetric
	JobModifyIndex     uint64
	CreatedEvals       []*view.Evaluation
	Diff               *api.JobDiff
	NextPeriodicLaunch *time.Time
	Warnings           string
	httpapi.Written
}

func (d Deps) planJob(r *httpapi.Request, in *api.JobPlanRequest) (any, error) {
	if err := scopeJob(r, in.Job); err != nil {
		return nil, err
	}
	if in.Job.ID == nil {
		return nil, httpapi.BadRequest("Job must have a valid ID")
	}
	plan, err := d.Jobs.Plan(in.Job, in.Diff, func(stored *model.Job) bool { return perm.MaySubmit(r.Caller, stored.Namespace, stored.Spec) })
	if err != nil {
		return nil, err
	}
	answer := planResponse{
		Annotations:    plan.Annotations,
		FailedTGAllocs: view.NewFailures(plan.FailedTGAllocs),
		JobModifyIndex: plan.JobModifyIndex,
		Diff:           plan.Diff,
		Warnings:       admit.FormatWarnings(plan.Warnings),
		Written:        r.Wrote(model.Outcome{Index: plan.JobModifyIndex}).Written,
	}
	for _, eval := range plan.CreatedEvals {
		answer.CreatedEvals = append(answer.CreatedEvals, view.NewEvaluation(eval))
	}
	if !plan.NextLaunch.IsZero() {
		answer.NextPeriodicLaunch = &plan.NextLaunch
	}
	return answer, nil
}

// versionDiffs is nil unless the request asks for diffs.
func versionDiffs(r *httpapi.Request, versions []*model.Job) ([]*api.JobDiff, error) {
	var number *uint64
	if r.Param("diff_version") != "" {
		number = new(r.Number("diff_version"))
	}
	switch tag := r.Param("diff_tag"); {
	case tag != "" && number != nil:
		return nil, httpapi.BadRequest("diff_tag and diff_version cannot be used together")
	case r.Flag("diffs"):
		// Hiding only some would show changes that were never made.
		if slices.ContainsFunc(versions, func(j *model.Job) bool { return !perm.MaySubmit(r.Caller, j.Namespace, j.Spec) }) {
			versions = view.Each(versions, view.WithoutCredentials)
		}
		return jobs.VersionDiffs(versions, tag, number)
	case tag != "" || number != nil:
		return nil, httpapi.BadRequest("diff_tag and diff_version need diffs=true")
	}
	return nil, nil
}
