package jobs

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/scheduler/jobdiff"
)

// Revert registers an older version of a job as its newest.
func (s *Service) Revert(key model.JobKey, version uint64, enforcePrior *uint64, tokenID string) (outcome model.Outcome, warnings []string, err error) {
	outcome, err = s.updateJob(key, func(view *state.View, current *model.Job) (*model.RegisterJob, error) {
		target := view.JobVersion(key, version)
		switch {
		case current == nil:
			return nil, errJobNotFound
		case current.Version == version:
			return nil, model.Invalid.Errorf("can't revert to current version")
		case target == nil:
			return nil, model.NotFound.Errorf("job %q in namespace %q at version %d not found", key.ID, key.Namespace, version)
		case enforcePrior != nil && *enforcePrior != current.Version:
			return nil, model.Conflict.Errorf("Current job has version %d; enforcing version %d", current.Version, *enforcePrior)
		}
		// Limits and namespace settings may have changed since that version was admitted.
		admitted, err := s.Admit(target.Spec)
		if err != nil {
			return nil, err
		}
		warnings = admitted.Warnings
		cmd := s.revertCommand(target)
		cmd.TokenID = tokenID
		return cmd, nil
	})
	return outcome, warnings, err
}

func (s *Service) revertCommand(target *model.Job) *model.RegisterJob {
	cmd := s.registerCommand(model.Copy(target.Spec), model.TriggerJobRegister)
	cmd.Stop, cmd.SourceVersion, cmd.TokenID = target.Stop, &target.Version, target.TokenID
	return cmd
}

// MarkStable sets whether a failed deployment may revert to this version.
func (s *Service) MarkStable(key model.JobKey, version uint64, stable bool) (model.Outcome, error) {
	return s.core.Apply(&model.MarkJobStable{Job: key, Version: version, Stable: stable})
}

// TagVersion names a version of a job. A nil version means the latest.
func (s *Service) TagVersion(key model.JobKey, version *uint64, name, description string) (model.Outcome, error) {
	return s.core.Apply(&model.TagJobVersion{Job: key, Version: version, Name: name, Description: description})
}

// AddPastVersion stores a tagged version in the history of a stopped job, without running it.
func (s *Service) AddPastVersion(submitted *api.Job, source *api.JobSubmission, tag api.JobVersionTag) (model.Outcome, error) {
	admitted, err := s.admitSpec(submitted)
	if err != nil {
		return model.Outcome{}, err
	}
	if sourceBytes(source) > s.config.MaxSourceBytes {
		source = nil
	}
	stored := s.registerCommand(admitted.Spec, "")
	return s.core.Apply(&model.TagJobVersion{
		Job: specKey(stored.Spec), Name: tag.Name, Description: tag.Description,
		Past: &model.PastVersion{Spec: stored.Spec, SpecHash: stored.SpecHash, Stop: stored.Stop, Source: source, TaggedTime: tag.TaggedTime},
	})
}

// UntagVersion removes a tag from the version that has it.
func (s *Service) UntagVersion(key model.JobKey, name string) (model.Outcome, error) {
	return s.core.Apply(&model.TagJobVersion{Job: key, Name: name, Remove: true})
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
