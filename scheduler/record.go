package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// delay asks for the job to be looked at again, for one allocation's sake.
type delay struct {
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

// record writes the result into the evaluations, and opens and closes those
// that stand for work yet to be done.
func (e *evaluation) record() {
	var failures map[string]*api.AllocationMetric
	anyQueued := false
	if e.job != nil {
		e.plan.Queued = make(map[string]int, len(e.groups))
	}
	for _, g := range e.groups {
		e.plan.Queued[g.name] = g.queued()
		anyQueued = anyQueued || g.queued() > 0
		if metric := cmp.Or(g.failure, g.unsuitable); metric != nil {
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
	for _, given := range e.given {
		if given.ID == blocked || isBlocked(given) && blocked != "" {
			continue
		}
		eval := e.write(given, api.EvalStatusComplete, "")
		eval.FailedTGAllocs, eval.QueuedAllocations, eval.BlockedEval = failures, e.plan.Queued, blocked
		eval.PlanAnnotations = annotations
		if e.deployment != nil {
			eval.DeploymentID = e.deployment.ID
		}
	}
	e.recordDelays()
}

// write puts a copy of the evaluation into the plan, and returns it for more changes.
func (e *evaluation) write(eval *model.Evaluation, status, description string) *model.Evaluation {
	eval = new(*eval)
	eval.Status, eval.StatusDescription = status, description
	e.plan.Evals = append(e.plan.Evals, eval)
	return eval
}

func (e *evaluation) successor(trigger string) *model.Evaluation {
	eval := model.NewEvaluation(e.newID(), e.job, trigger)
	eval.PreviousEval = e.primary.ID
	return eval
}

func (e *evaluation) wasGiven(eval *model.Evaluation) bool {
	return slices.ContainsFunc(e.given, func(given *model.Evaluation) bool { return given.ID == eval.ID })
}

// recordBlocked leaves the job with one blocked evaluation, whose ID it returns, or with none.
func (e *evaluation) recordBlocked(needed bool, failures map[string]*api.AllocationMetric) string {
	var kept *model.Evaluation
	for _, eval := range e.known {
		switch {
		case !isBlocked(eval):
		case needed && kept == nil:
			kept = eval
		case needed || !e.wasGiven(eval):
			e.write(eval, api.EvalStatusCancelled, "a later evaluation took its place")
		}
	}
	if !needed {
		return ""
	}
	if kept == nil {
		kept = e.successor(model.TriggerQueuedAllocs)
	} else if kept.JobModifyIndex == e.job.JobModifyIndex && maps.Equal(kept.QueuedAllocations, e.plan.Queued) &&
		maps.EqualFunc(kept.FailedTGAllocs, failures, sameReasons) {
		return kept.ID
	}
	eval := e.write(kept, api.EvalStatusBlocked, "created to place remaining allocations")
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

// recordDelays keeps one pending evaluation for each time that is waited for.
func (e *evaluation) recordDelays() {
	type moment struct {
		trigger string
		until   int64
	}
	var waiting []*model.Evaluation
	byMoment, needed := map[moment]string{}, map[string]bool{}
	for _, eval := range e.known {
		if eval.Status == api.EvalStatusPending && !eval.WaitUntil.IsZero() && !e.wasGiven(eval) {
			waiting = append(waiting, eval)
			byMoment[moment{eval.TriggeredBy, eval.WaitUntil.UnixNano()}] = eval.ID
		}
	}
	for _, d := range e.delays {
		if e.stopped[d.alloc.ID] {
			continue
		}
		at := moment{d.trigger, d.until.UnixNano()}
		if byMoment[at] == "" {
			eval := e.write(e.successor(d.trigger), api.EvalStatusPending, d.description())
			eval.WaitUntil, byMoment[at] = d.until, eval.ID
		}
		needed[byMoment[at]] = true
		if d.alloc.FollowupEvalID != byMoment[at] {
			e.plan.Followups = append(e.plan.Followups, model.AllocFollowup{ID: d.alloc.ID, EvalID: byMoment[at]})
		}
	}
	for _, eval := range waiting {
		if !needed[eval.ID] {
			e.write(eval, api.EvalStatusCancelled, "nothing waits for it any longer")
		}
	}
}

func (d delay) description() string {
	if d.trigger == model.TriggerDisconnectTimeout {
		return "created for delayed disconnect timeout"
	}
	return "created for delayed rescheduling"
}

// changesNothing can only be true of a retry, since a pending evaluation is always written.
func (e *evaluation) changesNothing() bool {
	p := e.plan
	return p.Deployment == nil && len(p.EndDeployments)+len(p.Stop)+len(p.Update)+len(p.Followups)+len(p.Place)+len(p.Evals) == 0
}
