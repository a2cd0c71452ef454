package nomad

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/scheduler"
	"github.com/drover/drover/scheduler/jobdiff"
)

// JobPlan is what registering a job would do.
type JobPlan struct {
	*scheduler.PreviewResult
	// JobModifyIndex is that of the stored job, or 0 if there is none.
	JobModifyIndex uint64
	// Diff is nil unless it was asked for.
	Diff *api.JobDiff
	// NextLaunch is zero unless the job is periodic and will launch.
	NextLaunch time.Time
	Warnings   []string
}

// PlanJob refuses what RegisterJob would refuse, and stores nothing.
func (s *Server) PlanJob(submitted *api.Job, withDiff bool) (*JobPlan, error) {
	admitted, err := s.AdmitJob(submitted)
	if err != nil {
		return nil, err
	}
	view, now, key := s.store.View().Unwatched(), time.Now(), specKey(admitted.Spec)
	current := view.Job(key)
	cmd := s.registration(carryOver(admitted.Spec, current, new(api.JobRegisterRequest)), model.TriggerJobRegister)
	job := &model.Job{JobKey: key, Spec: cmd.Spec, SpecHash: cmd.SpecHash, Stop: cmd.Stop}
	if err := view.CheckJobFits(job); err != nil {
		return nil, err
	}
	if current != nil {
		job.JobModifyIndex = current.JobModifyIndex
	}

	plan := &JobPlan{JobModifyIndex: job.JobModifyIndex, Warnings: admitted.Warnings}
	plan.PreviewResult = scheduler.Preview(view, now, newRandom(), asPlaced(job))
	if withDiff {
		plan.Diff = jobdiff.Plan(specWithStop(current), specWithStop(job), plan.Annotations.DesiredTGUpdates)
	}
	if job.IsPeriodic() && !job.Stop {
		_, plan.NextLaunch = control.Launches(job.Spec.Periodic, now, now)
	}
	return plan, nil
}

// asPlaced stands a child in for a job that only launches children, so that the
// plan tells whether a launch would find room.
func asPlaced(job *model.Job) *model.Job {
	if !job.IsParent() {
		return job
	}
	child, spec := *job, *job.Spec
	spec.Periodic, spec.ParameterizedJob = nil, nil
	child.Spec, child.SpecHash = &spec, model.Hash(&spec)
	return &child
}

// VersionDiffs compares each of a job's versions, which come newest first, with
// the one that has the tag or the number. Given neither, it compares each but
// the oldest with the one before it.
func VersionDiffs(versions []*model.Job, tag string, number *uint64) ([]*api.JobDiff, error) {
	base := -1
	switch {
	case tag != "":
		if base = slices.IndexFunc(versions, func(j *model.Job) bool { return j.Tag != nil && j.Tag.Name == tag }); base < 0 {
			return nil, model.Invalid.Errorf("tag %q not found", tag)
		}
	case number != nil:
		if base = slices.IndexFunc(versions, func(j *model.Job) bool { return j.Version == *number }); base < 0 {
			return nil, model.Invalid.Errorf("version %d not found", *number)
		}
	}
	var diffs []*api.JobDiff
	for i, version := range versions {
		from := base
		if base < 0 {
			from = i + 1
		}
		if from < len(versions) {
			diffs = append(diffs, jobdiff.Jobs(specWithStop(versions[from]), specWithStop(version)))
		}
	}
	return diffs, nil
}

func specWithStop(job *model.Job) *api.Job {
	if job == nil {
		return nil
	}
	spec := *job.Spec
	spec.Stop = &job.Stop
	return &spec
}
