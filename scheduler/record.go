package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// followup asks for a delayed evaluation of the job, on behalf of one allocation.
type followup struct {
	alloc   *model.Allocation
	trigger string
	until   time.Time
}

// primaryOf prefers the newest registration, which `job run` is watching.
func primaryOf(evals []*model.Evaluation) *model.Evaluation {
	return slices.MaxFunc(evals, func(a, b *model.Evaluation) int {
		return cmp.Or(
			compareBools(!isBlocked(a), !isBlocked(b)),
			compareBools(a.TriggeredBy == model.TriggerJobRegister, b.TriggeredBy == model.TriggerJobRegister),
			cmp.Compare(a.CreateIndex, b.CreateIndex),
		)
	})
}

func isBlocked(eval *model.Evaluation) bool { return eval.Status == api.EvalStatusBlocked }

// record completes the due evaluations with the result, and opens or cancels the
// blocked and delayed ones.
func (e *evaluation) record() {
	var failures map[string]*api.AllocationMetric
	anyQueued := false
	if e.job != nil {
		e.plan.Queued = make(map[string]int, len(e.groups))
	}
	for _, g := range e.groups {
		e.plan.Queued[g.name] = g.queued()
		anyQueued = anyQueued || g.queued() > 0
		if metric := g.failureMetric(); metric != nil {
			if failures == nil {
				failures = map[string]*api.AllocationMetric{}
			}
			failures[g.name] = metric
		}
	}

	var annotations *api.PlanAnnotations
	if e.job != nil {
		annotations = e.annotations()
	}
	blocked := e.recordBlocked(anyQueued, failures)
	for _, due := range e.due {
		if due.ID == blocked || isBlocked(due) && blocked != "" {
			continue
		}
		eval := e.write(due, api.EvalStatusComplete, "")
		eval.FailedTGAllocs, eval.QueuedAllocations, eval.BlockedEval = failures, e.plan.Queued, blocked
		eval.PlanAnnotations = annotations
		if e.deployment != nil {
			eval.DeploymentID = e.deployment.ID
		}
	}
	e.recordFollowups()
}

// write puts a copy of the evaluation into the plan, and returns it for more changes.
func (e *evaluation) write(eval *model.Evaluation, status, description string) *model.Evaluation {
	eval = new(*eval)
	eval.Status, eval.StatusDescription = status, description
	e.plan.Evals = append(e.plan.Evals, eval)
	return eval
}

func (e *evaluation) newEval(trigger string) *model.Evaluation {
	eval := model.NewEvaluation(e.newID(), e.job, trigger)
	eval.PreviousEval = e.primary.ID
	return eval
}

func (e *evaluation) isDue(eval *model.Evaluation) bool {
	return slices.ContainsFunc(e.due, func(due *model.Evaluation) bool { return due.ID == eval.ID })
}

// recordBlocked leaves the job with one blocked evaluation, whose ID it returns, or with none.
func (e *evaluation) recordBlocked(needed bool, failures map[string]*api.AllocationMetric) string {
	var kept *model.Evaluation
	for _, eval := range e.allEvals {
		switch {
		case !isBlocked(eval):
		case needed && kept == nil:
			kept = eval
		case needed || !e.isDue(eval):
			e.write(eval, api.EvalStatusCancelled, "a later evaluation took its place")
		}
	}
	if !needed {
		return ""
	}
	var full []string
	for _, g := range e.groups {
		if g.system != nil {
			full = append(full, g.system.fullNodes()...)
		}
	}
	slices.Sort(full)
	description := model.BlockedDescription(slices.Compact(full))
	if kept == nil {
		kept = e.newEval(model.TriggerQueuedAllocs)
	} else if kept.JobModifyIndex == e.job.JobModifyIndex && maps.Equal(kept.QueuedAllocations, e.plan.Queued) &&
		kept.StatusDescription == description && maps.EqualFunc(kept.FailedTGAllocs, failures, sameReasons) {
		return kept.ID
	}
	eval := e.write(kept, api.EvalStatusBlocked, description)
	eval.JobModifyIndex, eval.Priority = e.job.JobModifyIndex, e.job.Priority()
	eval.FailedTGAllocs, eval.QueuedAllocations = failures, e.plan.Queued
	return eval.ID
}

// sameReasons ignores how many nodes each reason applies to, which is not worth a write.
func sameReasons(a, b *api.AllocationMetric) bool {
	anyCount := func(int, int) bool { return true }
	return maps.EqualFunc(a.ConstraintFiltered, b.ConstraintFiltered, anyCount) &&
		maps.EqualFunc(a.DimensionExhausted, b.DimensionExhausted, anyCount)
}

// recordFollowups leaves one pending evaluation for each distinct trigger and time
// among the followups, and cancels the other delayed ones.
func (e *evaluation) recordFollowups() {
	type moment struct {
		trigger string
		until   int64
	}
	var waiting []*model.Evaluation
	byMoment, needed := map[moment]string{}, map[string]bool{}
	for _, eval := range e.allEvals {
		if eval.Status == api.EvalStatusPending && !eval.WaitUntil.IsZero() && !e.isDue(eval) {
			waiting = append(waiting, eval)
			byMoment[moment{eval.TriggeredBy, eval.WaitUntil.UnixNano()}] = eval.ID
		}
	}
	for _, f := range e.followups {
		if e.inventory.Stopped(f.alloc) {
			continue
		}
		at := moment{f.trigger, f.until.UnixNano()}
		if byMoment[at] == "" {
			eval := e.write(e.newEval(f.trigger), api.EvalStatusPending, f.description())
			eval.WaitUntil, byMoment[at] = f.until, eval.ID
		}
		needed[byMoment[at]] = true
		if f.alloc.FollowupEvalID != byMoment[at] {
			e.plan.Followups = append(e.plan.Followups, model.AllocFollowup{ID: f.alloc.ID, EvalID: byMoment[at]})
		}
	}
	for _, eval := range waiting {
		if !needed[eval.ID] {
			e.write(eval, api.EvalStatusCancelled, "nothing waits for it any longer")
		}
	}
}

func (f followup) description() string {
	if f.trigger == model.TriggerDisconnectTimeout {
		return "created for delayed disconnect timeout"
	}
	return "created for delayed rescheduling"
}

// changesNothing can be true only when a blocked evaluation is retried, since a
// pending one is always written.
func (e *evaluation) changesNothing() bool {
	p := e.plan
	return p.Deployment == nil && len(p.EndDeployments)+len(p.Stop)+len(p.Update)+len(p.Followups)+len(p.Place)+len(p.Evals) == 0
}
