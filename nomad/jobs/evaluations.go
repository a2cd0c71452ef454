package jobs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// evalsPerDelete keeps each raft entry small.
const evalsPerDelete = 5000

// Evaluate creates an evaluation of a job. With forceReschedule, failed
// allocations are replaced whatever their reschedule policy says.
func (s *Service) Evaluate(key model.JobKey, forceReschedule bool) (model.Outcome, error) {
	return s.core.Apply(&model.EvaluateJob{Job: key, ForceReschedule: forceReschedule})
}

// DeleteEvals deletes evaluations by ID, and returns how many. If one is unknown or
// has an allocation that is not released, it deletes none. The scheduler must be paused.
func (s *Service) DeleteEvals(ids []string) (int, model.Outcome, error) {
	return s.deleteEvals(func(view *state.View, inUse map[string]bool) ([]string, error) {
		ids := slices.Compact(slices.Sorted(slices.Values(ids)))
		for _, id := range ids {
			if view.Eval(id) == nil {
				return nil, fmt.Errorf("eval not found: %q", id)
			}
			if inUse[id] {
				return nil, fmt.Errorf("eval %s is not safe to delete: an allocation of it is not released", id)
			}
		}
		return ids, nil
	})
}

// DeleteMatchingEvals deletes the evaluations that filter returns, and says how many.
// It offers filter only those whose allocations are all released. The scheduler must be paused.
func (s *Service) DeleteMatchingEvals(filter func([]*model.Evaluation) ([]*model.Evaluation, error)) (int, model.Outcome, error) {
	return s.deleteEvals(func(view *state.View, inUse map[string]bool) (ids []string, err error) {
		unused := slices.DeleteFunc(slices.Collect(view.EvalsByPrefix("")), func(eval *model.Evaluation) bool { return inUse[eval.ID] })
		matched, err := filter(unused)
		for _, eval := range matched {
			ids = append(ids, eval.ID)
		}
		return ids, err
	})
}

// deleteEvals deletes what choose returns. inUse holds the IDs of the evaluations
// that have an allocation which is not released.
func (s *Service) deleteEvals(choose func(view *state.View, inUse map[string]bool) ([]string, error)) (int, model.Outcome, error) {
	view := s.core.View()
	if !view.Settings().Scheduler.PauseEvalBroker {
		return 0, model.Outcome{}, errors.New("eval broker is enabled; eval broker must be paused to delete evals")
	}
	inUse := map[string]bool{}
	for alloc := range view.AllocsByPrefix("") {
		if !alloc.Released() {
			inUse[alloc.EvalID] = true
		}
	}
	ids, err := choose(view, inUse)
	if err != nil {
		return 0, model.Outcome{}, err
	}
	outcome := model.Outcome{Index: view.AppliedIndex()}
	for batch := range slices.Chunk(ids, evalsPerDelete) {
		if outcome, err = s.core.Apply(&model.Collect{Evals: batch, OpenEvals: true}); err != nil {
			return 0, model.Outcome{}, err
		}
	}
	return len(ids), outcome, nil
}
