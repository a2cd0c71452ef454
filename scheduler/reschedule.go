package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/drover/drover/model"
)

// keptReschedules is how many reschedules an allocation remembers, unless its
// policy allows more attempts.
const keptReschedules = 5

// reschedule vacates a failed allocation's slot if its reschedule delay has passed.
// If the delay is still running, it asks for an evaluation at its end.
func (g *group) reschedule(failed *model.Allocation) (now bool) {
	policy := g.spec.Reschedule
	failedAt, exact := failed.FailureTime()
	wait := nextDelay(policy, failed.Reschedules, failedAt)
	if !failed.Transition.ForceReschedule {
		if g.deploymentForbidsRetry(failed) || !policy.HasAttemptsLeft(failed.Reschedules, failedAt) {
			return false
		}
		due := failedAt.Add(wait)
		if !exact {
			// Storing the follow-up's ID changed ModifyTime, so go by the follow-up itself.
			due = cmp.Or(g.followupTime(failed), due)
		}
		if g.now.Before(due) {
			g.followups = append(g.followups, followup{failed, model.TriggerAllocReschedule, due})
			g.counts.RescheduleLater++
			return false
		}
	}

	history := failed.Reschedules
	history = history[max(0, len(history)+1-max(keptReschedules, policy.Attempts)):]
	attempt := model.Reschedule{Time: g.now, PrevAllocID: failed.ID, PrevNodeID: failed.NodeID, Delay: wait}
	canary := g.isPendingCanary(failed)
	g.vacant = append(g.vacant, &request{
		index: failed.Index, previous: failed, stopPrevious: stopRescheduled,
		canary: canary, overlaps: canary, reschedules: append(slices.Clone(history), attempt),
	})
	g.counts.RescheduleNow++
	return true
}

// deploymentForbidsRetry reports whether a failed allocation that never was healthy
// must wait for its deployment's permission, since the deployment may fail instead.
func (e *evaluation) deploymentForbidsRetry(failed *model.Allocation) bool {
	if e.deployment == nil || e.deploymentSucceeded() || failed.DeploymentID != e.deployment.ID {
		return false
	}
	if health := failed.Health(); health != nil && health.Healthy {
		return false
	}
	return !e.deployment.Active() || !failed.Transition.Reschedule
}

func (e *evaluation) followupTime(alloc *model.Allocation) time.Time {
	for _, eval := range e.allEvals {
		if eval.ID == alloc.FollowupEvalID && eval.TriggeredBy == model.TriggerAllocReschedule {
			return eval.WaitUntil
		}
	}
	return time.Time{}
}

// nextDelay starts over once an allocation has outlived the longest delay.
func nextDelay(policy model.ReschedulePolicy, history []model.Reschedule, failedAt time.Time) time.Duration {
	first, longest := policy.Delay, policy.MaxDelay
	if len(history) == 0 || policy.DelayFunction == "constant" {
		return first
	}
	last := history[len(history)-1]
	if failedAt.Sub(last.Time) > longest {
		return first
	}
	step := last.Delay
	if policy.DelayFunction == "fibonacci" {
		step = 0
		if n := len(history); n > 1 && history[n-2].Delay <= last.Delay {
			step = history[n-2].Delay
		}
	}
	return max(first, last.Delay+min(step, longest-last.Delay))
}
