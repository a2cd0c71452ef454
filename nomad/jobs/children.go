package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/state"
)

// Dispatch launches a child of a parameterized job. If a child with the same
// idempotency token exists, the outcome holds that one and no evaluation.
func (s *Service) Dispatch(key model.JobKey, request *api.JobDispatchRequest, idempotencyToken, tokenID string) (model.Outcome, error) {
	view := s.core.View()
	parent := view.Job(key)
	switch {
	case view.Settings().Scheduler.RejectJobRegistration:
		return model.Outcome{}, errJobsAreRejected
	case parent == nil:
		return model.Outcome{}, model.NotFound.Errorf("parameterized job not found")
	case request.Priority < 0 || request.Priority > s.config.Admission.MaxPriority:
		return model.Outcome{}, model.Invalid.Errorf("dispatch job priority must be between [1, %d]", s.config.Admission.MaxPriority)
	}
	child, err := control.Dispatch(parent, request, idempotencyToken, time.Now(), model.DeriveID(rand.Text()))
	if err != nil {
		return model.Outcome{}, err
	}
	cmd := s.registerCommand(child, model.TriggerJobRegister)
	cmd.EnforceIndex, cmd.TokenID = new(uint64), tokenID
	return s.core.Apply(cmd)
}

// ForcePeriodic launches a child now, whatever the schedule and prohibit_overlap say.
func (s *Service) ForcePeriodic(key model.JobKey) (model.Outcome, error) {
	job := s.core.View().Job(key)
	switch {
	case job == nil:
		return model.Outcome{}, errJobNotFound
	case !job.IsPeriodic():
		return model.Outcome{}, model.Invalid.Errorf("can't force launch non-periodic job")
	case job.Stop || !job.Periodic().Enabled:
		return model.Outcome{}, model.Invalid.Errorf("can't force launch periodic job %q: it is stopped or disabled", job.ID)
	}
	// Children are named by the second, so a second launch in it takes the next free name.
	for at := time.Now(); ; at = at.Add(time.Second) {
		cmd := s.registerCommand(control.PeriodicChild(job, at), model.TriggerPeriodicJob)
		cmd.EnforceIndex = new(uint64)
		if outcome, err := s.core.Apply(cmd); model.KindOf(err) != model.Stale {
			return outcome, err
		}
	}
}

func (s *Service) launchPeriodicJobs(ctx context.Context) {
	// skipped holds the time of the launch that each job last skipped.
	skipped := map[model.JobKey]time.Time{}
	s.core.React(ctx, "periodic", func(view *state.View, now time.Time) (wake time.Time, err error) {
		stillSkipped := map[model.JobKey]time.Time{}
		for _, job := range view.PeriodicJobs() {
			since := view.JobActivity(job.JobKey).LastLaunch
			if skipped[job.JobKey].After(since) {
				since = skipped[job.JobKey]
				stillSkipped[job.JobKey] = since
			}
			due, next := control.Launches(job.Periodic(), since, now)
			wake = control.Earliest(wake, next)
			if due.IsZero() {
				continue
			}
			launched, launchErr := s.launch(job, due)
			if !launched && launchErr == nil {
				stillSkipped[job.JobKey] = due
			}
			err = errors.Join(err, launchErr)
		}
		skipped = stillSkipped
		return wake, err
	})
}

func (s *Service) launch(job *model.Job, at time.Time) (launched bool, err error) {
	summary := s.core.View().JobSummary(job.JobKey)
	if summary == nil {
		return false, nil
	}
	if job.Periodic().ProhibitOverlap && summary.Children.Pending+summary.Children.Running > 0 {
		s.core.Logger().Info("skipping a periodic launch because an earlier one has not ended", "job", job.JobKey, "launch", at)
		return false, nil
	}
	cmd := s.registerCommand(control.PeriodicChild(job, at), model.TriggerPeriodicJob)
	cmd.EnforceIndex, cmd.Launch = new(uint64), at
	if _, err = s.core.Apply(cmd); model.KindOf(err) == model.Stale {
		// A forced launch in the same second has taken the child's name.
		return false, nil
	}
	return err == nil, err
}
