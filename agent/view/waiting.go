package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// jobWaitsFor names the first obstacle: what is stopping, then what cannot be
// placed, what is placed but held, what is due later, and what needs an operator.
func jobWaitsFor(v *state.View, job *model.Job) string {
	summary := v.JobSummary(job.JobKey)
	unsettled := summary.Stopping
	for _, group := range summary.Groups {
		unsettled += group.Starting + group.Unknown
	}
	// A settled job's blocking queries should not wake for each task event.
	allocs := v
	if unsettled == 0 {
		allocs = v.Unwatched()
	}
	var stopping, held []*model.Allocation
	for _, alloc := range allocs.AllocsByJob(job.JobKey) {
		switch {
		case alloc.WaitingFor() == "":
		case alloc.Wanted():
			held = append(held, alloc)
		default:
			stopping = append(stopping, alloc)
		}
	}
	var blocked, due string
	if summary.OpenEvals > 0 {
		blocked, due = evalsWaitFor(v.EvalsByJob(job.JobKey), v.Settings().Scheduler.PauseEvalBroker)
	}
	return cmp.Or(allocsWaitFor(stopping, "stopping"), blocked, allocsWaitFor(held, "waiting"), v.Unwatched().SwapAwaitedBy(job.JobKey), due,
		deploymentWaitsFor(v.Unwatched().LatestDeployment(job.JobKey)))
}

func deploymentWaitsFor(deployment *model.Deployment) string {
	switch {
	case deployment == nil || !deployment.Active():
		return ""
	case deployment.Status == api.DeploymentStatusPaused:
		return fmt.Sprintf("deployment %s to be resumed", model.ShortID(deployment.ID))
	case deployment.RunningDescription() == model.DeploymentNeedsPromotion:
		return fmt.Sprintf("the canaries of deployment %s to be promoted", model.ShortID(deployment.ID))
	}
	return fmt.Sprintf("the allocations of deployment %s to be healthy", model.ShortID(deployment.ID))
}

func allocsWaitFor(allocs []*model.Allocation, doing string) string {
	if len(allocs) == 0 {
		return ""
	}
	which := "allocation " + model.ShortID(allocs[0].ID)
	if len(allocs) > 1 {
		which += fmt.Sprintf(" and %d more %s", len(allocs)-1, doing)
	}
	return fmt.Sprintf("%s (%s)", allocs[0].WaitingFor(), which)
}

func evalsWaitFor(evals []*model.Evaluation, paused bool) (blocked, due string) {
	var next *model.Evaluation
	for _, eval := range evals {
		switch {
		case eval.Status == api.EvalStatusBlocked:
			blocked = placementWaitsFor(eval)
		case eval.Status == api.EvalStatusPending && (next == nil || eval.WaitUntil.Before(next.WaitUntil)):
			next = eval
		}
	}
	switch {
	case next == nil:
		return blocked, ""
	case paused:
		return blocked, "scheduling to be resumed (pause_eval_broker is set)"
	case next.WaitUntil.IsZero():
		return blocked, "the scheduler to take up evaluation " + model.ShortID(next.ID)
	case next.TriggeredBy == model.TriggerDisconnectTimeout:
		return blocked, "a disconnected node, until " + next.WaitUntil.UTC().Format(time.RFC3339)
	}
	return blocked, "the reschedule delay, which ends at " + next.WaitUntil.UTC().Format(time.RFC3339)
}

func placementWaitsFor(eval *model.Evaluation) string {
	if len(eval.FailedTGAllocs) == 0 {
		return "a node with room"
	}
	group := firstKey(eval.FailedTGAllocs)
	reason := "no node is eligible"
	switch metric := eval.FailedTGAllocs[group]; {
	case model.BlockedOnSwap(eval):
		return fmt.Sprintf("a node that can take group %q to be swapped to Drover", group)
	case len(metric.DimensionExhausted) > 0:
		reason = firstKey(metric.DimensionExhausted) + " exhausted"
	case len(metric.ConstraintFiltered) > 0:
		reason = "ruled out by " + firstKey(metric.ConstraintFiltered)
	}
	if nodes := model.BlockedNodes(eval); nodes != "" {
		return fmt.Sprintf("room for group %q on %s (%s)", group, nodes, reason)
	}
	return fmt.Sprintf("a node that can take group %q (%s)", group, reason)
}

func firstKey[V any](m map[string]V) string { return slices.Min(slices.Collect(maps.Keys(m))) }
