package httpapi

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/jobs"
)

type planned struct {
	Annotations        *api.PlanAnnotations
	FailedTGAllocs     map[string]*api.AllocationMetric
	JobModifyIndex     uint64
	CreatedEvals       []*view.Evaluation
	Diff               *api.JobDiff
	NextPeriodicLaunch *time.Time
	Warnings           string
	written
}

func planJob(r *request, in *api.JobPlanRequest) (any, error) {
	if err := r.scopeJob(in.Job); err != nil {
		return nil, err
	}
	if in.Job.ID == nil {
		return nil, badRequest("Job must have a valid ID")
	}
	plan, err := r.Server.Jobs.Plan(in.Job, in.Diff)
	if err != nil {
		return nil, err
	}
	answer := planned{
		Annotations:    plan.Annotations,
		FailedTGAllocs: view.NewFailures(plan.FailedTGAllocs),
		JobModifyIndex: plan.JobModifyIndex,
		Diff:           plan.Diff,
		Warnings:       admit.FormatWarnings(plan.Warnings),
		written:        r.wrote(model.Outcome{Index: plan.JobModifyIndex}).written,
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
func (r *request) versionDiffs(versions []*model.Job) ([]*api.JobDiff, error) {
	var number *uint64
	if r.param("diff_version") != "" {
		number = new(r.number("diff_version"))
	}
	switch tag := r.param("diff_tag"); {
	case tag != "" && number != nil:
		return nil, badRequest("diff_tag and diff_version cannot be used together")
	case r.flag("diffs"):
		return jobs.VersionDiffs(versions, tag, number)
	case tag != "" || number != nil:
		return nil, badRequest("diff_tag and diff_version need diffs=true")
	}
	return nil, nil
}
