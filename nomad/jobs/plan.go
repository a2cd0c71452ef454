package jobs

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/credentials"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/scheduler"
	"github.com/drover/drover/scheduler/jobdiff"
)

// Plan is what registering a job would do.
type Plan struct {
	*scheduler.PreviewResult
	// JobModifyIndex is that of the stored job, or 0 if there is none.
	JobModifyIndex uint64
	// Diff is nil unless it was asked for.
	Diff *api.JobDiff
	// NextLaunch is zero unless the job is periodic and will launch.
	NextLaunch time.Time
	Warnings   []string
}

// Plan refuses what Register would refuse, and stores nothing. Unless showCredentials
// holds for the stored versions, the plan neither shows their credentials nor depends on those submitted.
func (s *Service) Plan(submitted *api.Job, withDiff bool, showCredentials func(stored *model.Job) bool) (*Plan, error) {
	admitted, err := s.Admit(submitted)
	if err != nil {
		return nil, err
	}
	view, now, key := s.core.View().Unwatched(), time.Now(), specKey(admitted.Spec)
	current, shown := view.Job(key), specWithStop
	// The scheduler compares the job with the older versions that still run, too.
	withheld := func(job *model.Job) bool { return !showCredentials(job) && credentials.In(job.Spec) }
	if current != nil && (withheld(current) || slices.ContainsFunc(view.JobVersions(key), withheld)) {
		admitted.Spec = credentials.Keep(admitted.Spec, current.Spec)
		admitted.Warnings = append(admitted.Warnings, "this plan takes the job's credentials as unchanged, since the token may not submit the job")
		shown = func(job *model.Job) *api.Job { return credentials.Hide(specWithStop(job)) }
	}
	cmd := s.registerCommand(s.keepUpstreams(view, inheritFromStored(admitted.Spec, current, new(api.JobRegisterRequest)), current), model.TriggerJobRegister)
	job := &model.Job{JobKey: key, Spec: cmd.Spec, SpecHash: cmd.SpecHash, Stop: cmd.Stop}
	if err := view.CheckJobFits(job); err != nil {
		return nil, err
	}
	if current != nil {
		job.JobModifyIndex = current.JobModifyIndex
	}

	plan := &Plan{JobModifyIndex: job.JobModifyIndex, Warnings: admitted.Warnings}
	plan.PreviewResult = scheduler.Preview(view, now, core.NewRandom(), asPlaced(job))
	if withDiff {
		plan.Diff = jobdiff.Plan(shown(current), shown(job), plan.Annotations.DesiredTGUpdates)
	}
	if job.IsPeriodic() && !job.Stop {
		_, plan.NextLaunch = control.Launches(job.Periodic(), now, now)
	}
	return plan, nil
}

// asPlaced replaces a periodic or parameterized job with one of its children, so
// that the plan tells whether a launch would find room.
func asPlaced(job *model.Job) *model.Job {
	if !job.IsParent() {
		return job
	}
	child, spec := job.Clone(), *job.Spec
	spec.Periodic, spec.ParameterizedJob = nil, nil
	child.Spec, child.SpecHash = &spec, model.Hash(&spec)
	return child
}
