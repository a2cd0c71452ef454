// Package planner runs the leader's scheduling loop: it turns due evaluations
// into plans, and commits them through raft.
package planner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/scheduler"
)

// Config holds the planner's settings.
type Config struct {
	// Paused keeps this server from scheduling while it leads.
	Paused bool
}

// Service is the cluster's only scheduler, on whichever server leads.
type Service struct {
	core   *core.Core
	config Config
}

// New returns the planner of a server.
func New(c *core.Core, config Config) *Service { return &Service{core: c, config: config} }

// Lead schedules until ctx ends. Its queue is the open evaluations in the
// state, so a new leader has nothing to rebuild.
func (s *Service) Lead(ctx context.Context) {
	if s.config.Paused {
		return
	}
	random := core.NewRandom()
	// triedCapacity is the capacity index at which blocked evaluations were last tried.
	var triedCapacity uint64
	s.core.React(ctx, "scheduler", func(view *state.View, now time.Time) (time.Time, error) {
		if view.Settings().Scheduler.PauseEvalBroker {
			return time.Time{}, nil
		}
		due, wake := dueEvaluations(view.PendingEvals(), now)
		capacity := triedCapacity
		if blocked := view.BlockedEvals(); len(blocked) > 0 {
			if capacity = view.CapacityIndex(); capacity != triedCapacity {
				due = append(due, blocked...)
			}
		}
		if len(due) == 0 {
			return wake, nil
		}

		round := scheduler.NewRound(view.Unwatched(), now, random)
		commits := planCommitter{submit: s.core.Submit}
		for _, evals := range byJobInPriorityOrder(due) {
			if ctx.Err() != nil {
				break
			}
			commits.add(s.evaluate(round, evals))
		}
		refused, err := commits.finish()
		if refused {
			// This is a fallback: the change that made the plan stale wakes the loop sooner.
			return now.Add(core.RetryPause), err
		}
		triedCapacity = capacity
		return wake, err
	})
}

func dueEvaluations(pending []*model.Evaluation, now time.Time) (due []*model.Evaluation, wake time.Time) {
	for _, eval := range pending {
		if eval.WaitUntil.After(now) {
			wake = control.Earliest(wake, eval.WaitUntil)
		} else {
			due = append(due, eval)
		}
	}
	return due, wake
}

// byJobInPriorityOrder groups evaluations by job. Jobs are ordered by their
// highest priority, and then by their oldest evaluation.
func byJobInPriorityOrder(evals []*model.Evaluation) [][]*model.Evaluation {
	urgency := func(a, b *model.Evaluation) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.CreateIndex, b.CreateIndex), cmp.Compare(a.ID, b.ID))
	}
	slices.SortFunc(evals, urgency)
	byJob := map[model.JobKey][]*model.Evaluation{}
	for _, eval := range evals {
		byJob[model.EvalJob(eval)] = append(byJob[model.EvalJob(eval)], eval)
	}
	return slices.SortedFunc(maps.Values(byJob), func(a, b []*model.Evaluation) int { return urgency(a[0], b[0]) })
}

// evaluate plans for one job. If the scheduler has a bug, only that job's
// evaluations fail.
func (s *Service) evaluate(round *scheduler.Round, evals []*model.Evaluation) (plan *model.Plan) {
	key := model.EvalJob(evals[0])
	err := core.Recover(func() error {
		plan = round.Evaluate(key, evals)
		return nil
	})
	if err == nil {
		return plan
	}
	s.core.Logger().Error("cannot schedule a job", "job", key, "error", err)
	plan = &model.Plan{Job: key}
	if job := s.core.View().Job(key); job != nil {
		plan.JobModifyIndex = job.JobModifyIndex
	}
	for _, eval := range evals {
		failed := *eval
		failed.Status, failed.StatusDescription = api.EvalStatusFailed, "the scheduler failed; see the leader's log"
		plan.Evals = append(plan.Evals, &failed)
	}
	return plan
}
