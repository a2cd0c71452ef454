package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
)

var errDeploymentNotFound = model.NotFound.Errorf("deployment not found")

// DeploymentOutcome is what an operation on a deployment did.
type DeploymentOutcome struct {
	model.Outcome
	// RevertedTo is the version that the job went back to, if it did.
	RevertedTo *uint64
}

// PromoteDeployment promotes the canaries of the named groups, or of all if none is named.
func (s *Service) PromoteDeployment(id string, groups []string) (model.Outcome, error) {
	return s.core.Apply(&model.PromoteDeployment{ID: id, Groups: groups})
}

// PauseDeployment pauses or resumes a deployment.
func (s *Service) PauseDeployment(id string, pause bool) (model.Outcome, error) {
	deployment := s.core.View().Deployment(id)
	if deployment == nil {
		return model.Outcome{}, errDeploymentNotFound
	}
	if pause {
		return s.core.Apply(&model.SetDeploymentStatus{ID: id, Status: api.DeploymentStatusPaused, Description: control.DeploymentPaused})
	}
	return s.core.Apply(&model.SetDeploymentStatus{ID: id, Status: api.DeploymentStatusRunning, Description: deployment.RunningDescription()})
}

// FailDeployment fails a deployment, and reverts the job if it asks for that.
func (s *Service) FailDeployment(id string) (DeploymentOutcome, error) {
	view := s.core.View()
	deployment := view.Deployment(id)
	if deployment == nil {
		return DeploymentOutcome{}, errDeploymentNotFound
	}
	failure := control.Failure{Description: control.DeploymentFailedByUser}
	for _, group := range deployment.Groups {
		failure.Revert = failure.Revert || group.AutoRevert
	}
	return s.fail(view, deployment, failure)
}

// SetAllocHealth records the health that an operator sets. An unhealthy allocation fails the deployment.
func (s *Service) SetAllocHealth(id string, healthy, unhealthy []string) (DeploymentOutcome, error) {
	if len(healthy)+len(unhealthy) == 0 {
		return DeploymentOutcome{}, model.Invalid.Errorf("must specify at least one healthy/unhealthy allocation ID")
	}
	cmd := &model.SetAllocHealth{DeploymentID: id, Healthy: map[string]bool{}}
	for _, allocID := range healthy {
		cmd.Healthy[allocID] = true
	}
	for _, allocID := range unhealthy {
		cmd.Healthy[allocID] = false
	}
	outcome, err := s.core.Apply(cmd)
	view := s.core.View()
	deployment := view.Deployment(id)
	if err != nil || len(unhealthy) == 0 || deployment == nil || !deployment.Active() {
		return DeploymentOutcome{Outcome: outcome}, err
	}
	failure := control.Failure{Description: control.DeploymentUnhealthy}
	for _, allocID := range unhealthy {
		if alloc := view.Alloc(allocID); alloc != nil && deployment.Groups[alloc.GroupName].AutoRevert {
			failure.Revert = true
		}
	}
	return s.fail(view, deployment, failure)
}

func (s *Service) fail(view *state.View, deployment *model.Deployment, failure control.Failure) (DeploymentOutcome, error) {
	cmd := s.failCommand(view, deployment, failure)
	outcome, err := s.core.Apply(cmd)
	if cmd.Revert == nil {
		return DeploymentOutcome{Outcome: outcome}, err
	}
	return DeploymentOutcome{Outcome: outcome, RevertedTo: cmd.Revert.SourceVersion}, err
}

func (s *Service) failCommand(view *state.View, deployment *model.Deployment, failure control.Failure) *model.SetDeploymentStatus {
	description, target := failure.Resolve(deployment, view.JobVersions(deployment.JobKey()))
	cmd := &model.SetDeploymentStatus{ID: deployment.ID, Status: api.DeploymentStatusFailed, Description: description}
	if target == nil {
		return cmd
	}
	// If the state refused the revert, it would refuse the whole command, and the deployment would not fail.
	if err := view.CheckJobFits(target); err != nil {
		cmd.Description = fmt.Sprintf("%s - cannot roll back to job version %d: %v", failure.Description, target.Version, err)
		return cmd
	}
	revert := s.revertCommand(target)
	revert.Spec = s.withScaledCounts(view, target)
	if revert.SpecHash = model.Hash(revert.Spec); revert.SpecHash == view.Job(target.JobKey).SpecHash {
		cmd.Description = fmt.Sprintf("%s - not rolling back to stable job version %d as current job differs only by scaling", failure.Description, target.Version)
		return cmd
	}
	revert.Stable, revert.EnforceIndex = true, &deployment.JobModifyIndex
	cmd.Revert = revert
	return cmd
}

func (s *Service) watchDeployments(ctx context.Context) {
	// A deployment is judged again only when it, its job or the job's summary
	// has changed, or its deadline has come.
	type checked struct {
		index uint64
		wake  time.Time
	}
	var last map[string]checked
	elected := time.Now()
	s.core.React(ctx, "deployments", func(view *state.View, now time.Time) (wake time.Time, err error) {
		var commands []model.Command
		unchanged := make(map[string]checked, len(last))
		for _, deployment := range view.ActiveDeployments() {
			job := view.Job(deployment.JobKey())
			// The scheduler is about to cancel a deployment of an older version.
			if job == nil || job.JobModifyIndex != deployment.JobModifyIndex {
				continue
			}
			latest := checked{index: max(deployment.ModifyIndex, view.JobSummary(job.JobKey).ModifyIndex), wake: last[deployment.ID].wake}
			if latest != last[deployment.ID] || !latest.wake.IsZero() && !now.Before(latest.wake) {
				allocs := view.Unwatched().AllocsByDeployment(deployment)
				verdict := control.JudgeDeployment(deployment, allocs, now)
				if verdict.Failure != nil && view.Unwatched().SwapAwaitedBy(job.JobKey) != "" {
					verdict = verdict.WhileAwaitingSwap(allocs, now)
				}
				verdict = verdict.ForLeaderSince(elected, deployment, now)
				if cmd := s.verdictCommand(view, deployment, verdict); cmd != nil {
					commands = append(commands, cmd)
					wake = now
					continue
				}
				latest.wake = verdict.Wake
			}
			unchanged[deployment.ID] = latest
			wake = control.Earliest(wake, latest.wake)
		}
		last = unchanged
		busy := time.Since(now)
		err = s.core.ApplyAll(commands)
		core.Throttle(ctx, busy)
		return wake, err
	})
}

func (s *Service) verdictCommand(view *state.View, deployment *model.Deployment, verdict control.Verdict) model.Command {
	switch {
	case verdict.Failure != nil:
		return s.failCommand(view, deployment, *verdict.Failure)
	case verdict.Succeed:
		description := control.DescribeSuccess(view.Unwatched().EvalsByJob(deployment.JobKey()))
		return &model.SetDeploymentStatus{ID: deployment.ID, Status: api.DeploymentStatusSuccessful, Description: description}
	case verdict.Promote:
		return &model.PromoteDeployment{ID: deployment.ID}
	case len(verdict.Replace) > 0:
		return &model.TransitionAllocs{AllocIDs: verdict.Replace, Transition: model.Transition{Reschedule: true}, Trigger: model.TriggerDeployment}
	}
	return nil
}
