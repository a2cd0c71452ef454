package jobs

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Stop marks a job's allocations to be stopped, and returns without waiting for
// them. Stopping a job that does not exist does nothing.
func (s *Service) Stop(key model.JobKey, options api.DeregisterOptions) (model.Outcome, error) {
	if err := s.CheckEvalPriority(options.EvalPriority); err != nil {
		return model.Outcome{}, err
	}
	return s.core.Apply(&model.StopJob{
		Job:             key,
		Purge:           options.Purge,
		NoShutdownDelay: options.NoShutdownDelay,
		EvalPriority:    options.EvalPriority,
		KeepVersions:    s.config.KeepVersions,
	})
}

// StopAlloc has an allocation stopped and replaced, and returns without waiting.
func (s *Service) StopAlloc(id string, transition model.Transition) (model.Outcome, error) {
	if s.core.View().Alloc(id) == nil {
		return model.Outcome{}, model.NotFound.Errorf("allocation not found")
	}
	transition.Migrate = true
	return s.core.Apply(&model.TransitionAllocs{AllocIDs: []string{id}, Transition: transition, Trigger: model.TriggerAllocStop})
}
