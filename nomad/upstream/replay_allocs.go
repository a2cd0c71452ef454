package upstream

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hashicorp/go-bexpr"
	"github.com/hashicorp/nomad/api"
)

func updateEvals(r *replay, e *struct {
	request
	Evals     []*evaluation
	EvalToken dropped
}) {
	r.putEvals(e.Evals...)
}

// putEvals passes over nil.
func (r *replay) putEvals(evals ...*evaluation) {
	evals = slices.DeleteFunc(evals, func(e *evaluation) bool { return e == nil })
	for _, e := range evals {
		r.putEval(e)
	}
	for _, e := range evals {
		r.refreshStatus(e.jobKey(), false)
	}
}

func (r *replay) putEval(e *evaluation) {
	e.CreateIndex, e.ModifyIndex = r.created(value(r.evals.get(e.ID)).CreateIndex), r.index
	groups := value(r.summaries.rows[e.jobKey()]).Summary
	for name, queued := range e.QueuedAllocations {
		if _, has := groups[name]; has {
			groups[name] = api.TaskGroupSummary{Queued: queued}
		}
	}
	if e.Status == api.EvalStatusComplete && len(e.FailedTGAllocs) == 0 {
		for _, other := range r.evalsOf[e.jobKey()] {
			if other.Status == api.EvalStatusBlocked {
				other.Status, other.StatusDescription = api.EvalStatusCancelled, fmt.Sprintf("evaluation %q successful", e.ID)
				other.ModifyIndex, other.ModifyTime = r.index, e.ModifyTime
			}
		}
	}
	r.evals.put(e)
	r.evalsOf.add(e.jobKey(), e.ID, e)
}

func deleteEvals(r *replay, e *struct {
	request
	Evals, Allocs     []string
	Filter, NextToken string
	PerPage           int
	UserInitiated     bool
}) {
	if e.UserInitiated && !value(r.scheduler.get("")).PauseEvalBroker {
		return
	}
	if e.Filter != "" {
		r.deleteMatchingEvals(e.Filter, e.NextToken, e.PerPage)
		return
	}
	touched := map[key]bool{}
	for _, id := range e.Evals {
		if eval := r.evals.get(id); eval != nil {
			touched[eval.jobKey()] = true
			r.removeEval(eval)
		}
	}
	for _, id := range e.Allocs {
		if a := r.allocs.get(id); a != nil {
			r.allocs.remove(a)
			delete(r.allocsOf[a.jobKey()], id)
		}
	}
	for k := range touched {
		r.refreshStatus(k, true)
	}
}

func (r *replay) removeEval(e *evaluation) {
	r.evals.remove(e)
	delete(r.evalsOf[e.jobKey()], e.ID)
}

// deleteMatchingEvals does one page of "eval delete -filter", which spares the evaluations of allocations that are in use.
func (r *replay) deleteMatchingEvals(filter, from string, most int) {
	matcher, err := bexpr.CreateEvaluator(filter, bexpr.WithMaxExpressions(maxFilterSteps))
	if err != nil {
		r.problems = append(r.problems, fmt.Sprintf("entry %d of the log: its filter %.200q cannot be read", r.index, filter))
		return
	}
	for e := range r.evals.sorted() {
		if most <= 0 {
			return
		} else if e.ID < from {
			continue
		}
		if matches, _ := matcher.Evaluate(&e.Evaluation); matches && !r.inUse(e) {
			r.removeEval(e)
			most--
		}
	}
}

const maxFilterSteps = 1_000_000

func (r *replay) inUse(e *evaluation) bool {
	j := r.jobs.rows[e.jobKey()]
	if j == nil || j.Stop || j.Status == jobDead {
		return false
	}
	for _, a := range r.allocsOf[e.jobKey()] {
		if a.EvalID == e.ID && (!a.ended() || a.ClientStatus == api.AllocClientStatusFailed && a.NextAllocation == "") {
			return true
		}
	}
	return false
}

// ended is by the client's word, and over also by the servers'.
func (a *allocation) ended() bool {
	return a.ClientStatus == api.AllocClientStatusComplete || a.ClientStatus == api.AllocClientStatusFailed || a.ClientStatus == api.AllocClientStatusLost
}

func (a *allocation) over() bool { return a.ended() || a.DesiredStatus != api.AllocDesiredStatusRun }

type plan struct {
	request
	Job                            raw
	EvalID                         string
	AllocsUpdated                  []*allocation
	AllocsStopped, AllocsPreempted []*allocation
	Deployment                     *deployment
	DeploymentUpdates              []*deploymentStatus
	PreemptionEvals                []*evaluation
	// IneligibleNodes have had too many plans rejected.
	IneligibleNodes []string
	UpdatedAt       int64
}

func applyPlan(r *replay, p *plan) {
	missing := func(a *allocation) bool { return r.allocs.get(a.ID) == nil }
	if slices.ContainsFunc(p.AllocsStopped, missing) || slices.ContainsFunc(p.AllocsPreempted, missing) ||
		p.EvalID != "" && r.evals.get(p.EvalID) == nil {
		return
	}
	if len(r.jobs.rows) == 0 {
		r.noteRelease(jobIn(new(decoder), p.Job))
	}
	for _, id := range p.IneligibleNodes {
		if n := r.nodes.get(id); n != nil {
			n.SchedulingEligibility = api.NodeSchedulingIneligible
			change := nodeChange{UpdatedAt: unixNano(p.UpdatedAt).Unix(), NodeEvent: &api.NodeEvent{
				Message: "Node marked as ineligible, since too many of its plans were rejected", Subsystem: "Scheduler", Timestamp: r.now,
			}}
			change.stamp(n, r.index)
		}
	}
	if p.Deployment != nil {
		r.putDeployment(p.Deployment)
	}
	for _, update := range p.DeploymentUpdates {
		if r.isActive(update.DeploymentID) {
			r.setDeploymentStatus(update)
		}
	}
	if eval := r.evals.get(p.EvalID); eval != nil {
		eval.ModifyIndex = r.index
	}
	// Both are read before either is stored.
	stopped, preempted := r.changed(p.AllocsStopped), r.changed(p.AllocsPreempted)
	touched := map[key]bool{}
	for _, a := range slices.Concat(stopped, p.AllocsUpdated, preempted) {
		if r.modern && r.jobs.rows[a.jobKey()] == nil && r.allocs.get(a.ID) == nil {
			// The job was purged while the plan was made.
			continue
		}
		if len(a.Job) <= 1 && !a.over() {
			a.Job = p.Job
		}
		r.putAlloc(a)
		touched[a.jobKey()] = true
	}
	for k := range touched {
		r.refreshStatus(k, false)
	}
	// A lost allocation may be heard of again, and then has no services.
	if slices.ContainsFunc(p.AllocsStopped, func(a *allocation) bool { return a.ClientStatus == api.AllocClientStatusLost }) {
		r.services.removeIf(func(s *service) bool {
			a := r.allocs.get(s.AllocID)
			return a == nil || a.ClientStatus == api.AllocClientStatusLost
		})
	}
	for _, eval := range p.PreemptionEvals {
		r.putEval(eval)
	}
}

// changed makes whole allocations of a plan's stops, which have only what changes.
func (r *replay) changed(stops []*allocation) (all []*allocation) {
	for _, stop := range stops {
		a := *r.allocs.get(stop.ID)
		a.ModifyTime = cmp.Or(stop.ModifyTime, a.ModifyTime)
		if stop.PreemptedByAllocation != "" {
			a.DesiredStatus, a.DesiredDescription = api.AllocDesiredStatusEvict, "Preempted by alloc ID "+stop.PreemptedByAllocation
			a.PreemptedByAllocation = stop.PreemptedByAllocation
		} else {
			a.DesiredStatus, a.DesiredDescription = api.AllocDesiredStatusStop, stop.DesiredDescription
			a.ClientStatus, a.FollowupEvalID = cmp.Or(stop.ClientStatus, a.ClientStatus), cmp.Or(stop.FollowupEvalID, a.FollowupEvalID)
			a.AllocStates = stop.AllocStates
		}
		all = append(all, &a)
	}
	return all
}

// putAlloc stores what the scheduler decided. What the client has reported meanwhile stays.
func (r *replay) putAlloc(a *allocation) {
	old := r.allocs.get(a.ID)
	a.CreateIndex, a.ModifyIndex, a.AllocModifyIndex = r.created(value(old).CreateIndex), r.index, r.index
	if old != nil {
		a.TaskStates = old.TaskStates
		if r.modern {
			a.NextAllocation = cmp.Or(a.NextAllocation, old.NextAllocation)
		}
		if a.ClientStatus != api.AllocClientStatusLost && a.ClientStatus != api.AllocClientStatusUnknown {
			a.ClientStatus, a.ClientDescription = old.ClientStatus, old.ClientDescription
		}
		if len(a.Job) <= 1 {
			a.Job = old.Job
		}
	} else if groups := value(r.summaries.rows[a.jobKey()]).Summary; groups[a.TaskGroup].Queued > 0 {
		groups[a.TaskGroup] = api.TaskGroupSummary{Queued: groups[a.TaskGroup].Queued - 1}
	}
	deploymentFollowsAlloc(r, old, a)
	pluginsFollowAlloc(r, a)
	// The fault of a record that could not be read stays with it.
	r.allocs.rows[a.key()] = a
	r.allocsOf.add(a.jobKey(), a.ID, a)
	if previous := r.allocs.get(a.PreviousAllocation); previous != nil {
		previous.NextAllocation, previous.ModifyIndex = a.ID, r.index
	}
}

func reportAllocs(r *replay, e *struct {
	request
	Alloc []*allocation
	Evals []*evaluation
}) {
	touched := map[key]bool{}
	for _, report := range e.Alloc {
		a := r.allocs.get(report.ID)
		if a == nil {
			continue
		}
		old := *a
		if r.modern && a.ClientStatus == api.AllocClientStatusUnknown && report.ClientStatus != a.ClientStatus {
			if eval := r.evals.get(a.FollowupEvalID); eval != nil {
				eval.Status, eval.StatusDescription, eval.ModifyIndex = api.EvalStatusCancelled, "allocs reconnected", r.index
			}
			a.FollowupEvalID = ""
		}
		a.ClientStatus, a.ClientDescription, a.TaskStates, a.NetworkStatus = report.ClientStatus, report.ClientDescription, report.TaskStates, report.NetworkStatus
		a.ModifyIndex, a.ModifyTime = r.index, report.ModifyTime
		if health := report.DeploymentStatus; health.Healthy != nil && (a.DeploymentStatus.Healthy == nil || *a.DeploymentStatus.Healthy != *health.Healthy) {
			a.DeploymentStatus.Healthy, a.DeploymentStatus.Timestamp = health.Healthy, health.Timestamp
		}
		deploymentFollowsAlloc(r, &old, a)
		pluginsFollowAlloc(r, a)
		touched[a.jobKey()] = true
	}
	for k := range touched {
		r.refreshStatus(k, false)
	}
	r.putEvals(e.Evals...)
}

func setTransitions(r *replay, e *struct {
	request
	Allocs map[string]struct {
		Migrate, Reschedule, ForceReschedule, NoShutdownDelay *bool
		MigrateDisablePlacement                               dropped
	}
	Evals []*evaluation
}) {
	for id, given := range e.Allocs {
		if a := r.allocs.get(id); a != nil {
			t := &a.DesiredTransition
			t.Migrate, t.Reschedule = *cmp.Or(given.Migrate, &t.Migrate), *cmp.Or(given.Reschedule, &t.Reschedule)
			t.ForceReschedule, t.NoShutdownDelay = *cmp.Or(given.ForceReschedule, &t.ForceReschedule), *cmp.Or(given.NoShutdownDelay, &t.NoShutdownDelay)
			a.ModifyIndex, a.AllocModifyIndex = r.index, r.index
		}
	}
	for _, eval := range e.Evals {
		r.putEval(eval)
	}
}
