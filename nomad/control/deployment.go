package control

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Status descriptions, which tools match.
const (
	DeploymentSucceeded    = "Deployment completed successfully"
	DeploymentPaused       = "Deployment is paused"
	DeploymentFailedByUser = "Deployment marked as failed"
	DeploymentUnhealthy    = "Failed due to unhealthy allocations"
	DeploymentTimedOut     = "Failed due to progress deadline"
)

// Verdict is what to do about a deployment. Only the first field that is set applies.
type Verdict struct {
	Failure *Failure
	Succeed bool
	Promote bool
	// Replace lists failed allocations that may now be rescheduled.
	Replace []string
	// Wake is the next deadline, or zero.
	Wake time.Time
}

// Failure is why a deployment failed, and whether its job asks to be reverted.
type Failure struct {
	Description string
	Revert      bool
}

// JudgeDeployment decides the next step of a deployment, given its allocations.
func JudgeDeployment(deployment *model.Deployment, allocs []*model.Allocation, now time.Time) Verdict {
	if deployment.Status != api.DeploymentStatusRunning {
		return Verdict{}
	}
	byGroup := map[string][]*model.Allocation{}
	for _, alloc := range allocs {
		byGroup[alloc.GroupName] = append(byGroup[alloc.GroupName], alloc)
	}

	verdict := Verdict{Succeed: true}
	var awaiting, promotable int
	for _, name := range slices.Sorted(maps.Keys(deployment.Groups)) {
		group, members := deployment.Groups[name], byGroup[name]
		reached := model.CountHealthy(members) >= group.DesiredTotal
		if group.AwaitsPromotion() {
			reached = model.CountHealthy(canaries(members)) >= group.DesiredCanaries
			awaiting++
			if reached && group.AutoPromote {
				promotable++
			}
		}
		verdict.Succeed = verdict.Succeed && reached && !group.AwaitsPromotion()
		if !reached {
			verdict.judgeUnfinished(group, members, now)
		}
	}
	verdict.Promote = awaiting > 0 && promotable == awaiting
	return verdict
}

func canaries(allocs []*model.Allocation) []*model.Allocation {
	return slices.DeleteFunc(slices.Clone(allocs), func(a *model.Allocation) bool { return !a.Canary })
}

// judgeUnfinished handles a group that has too few healthy allocations. With a
// progress deadline, failed ones are replaced until then, as far as their policy
// allows. Without one, the first unhealthy allocation fails the deployment.
func (v *Verdict) judgeUnfinished(group model.DeploymentGroup, members []*model.Allocation, now time.Time) {
	if group.ProgressDeadline == 0 && group.UnhealthyAllocs > 0 || slices.ContainsFunc(members, isBeyondRepair) {
		v.fail(DeploymentUnhealthy, group)
		return
	}
	// The clock starts with the first placement: until then the group waits for capacity.
	deadline := group.RequireProgressBy
	if !deadline.IsZero() && !now.Before(deadline) {
		v.fail(DeploymentTimedOut, group)
		return
	}
	v.Wake = Earliest(v.Wake, deadline)
	v.Replace = append(v.Replace, replaceable(members)...)
}

// isBeyondRepair reports whether an allocation is unhealthy or has ended, and its
// reschedule policy will never replace it. Its group can then only miss the deadline.
func isBeyondRepair(alloc *model.Allocation) bool {
	if !alloc.Wanted() || alloc.Disconnected() || alloc.Transition.Migrate || alloc.Transition.ForceReschedule {
		return false
	}
	policy := alloc.Group().Reschedule
	// A system job has no policy, but news from the node replaces what was healthy and has ended.
	if alloc.Released() && !alloc.Job.RunsOnEveryNode() {
		failedAt, _ := alloc.FailureTime()
		return !policy.HasAttemptsLeft(alloc.Reschedules, failedAt)
	}
	health := alloc.Health()
	return health != nil && !health.Healthy && (policy.Disabled() || alloc.Job.RunsOnEveryNode())
}

// DescribeSuccess returns the final description of a deployment that has succeeded,
// given its job's evaluations. It names the nodes that had no room for a system job.
func DescribeSuccess(evals []*model.Evaluation) string {
	for _, eval := range evals {
		if nodes := model.BlockedNodes(eval); nodes != "" {
			return DeploymentSucceeded + " - no room on " + nodes
		}
	}
	return DeploymentSucceeded
}

// reportGrace is how long nodes get to report to a new leader.
const reportGrace = 30 * time.Second

// ForLeaderSince puts off a timeout for a leader that has only just taken over the
// deployment. While there was none, no node could report any progress.
func (v Verdict) ForLeaderSince(elected time.Time, deployment *model.Deployment, now time.Time) Verdict {
	timedOut := v.Failure != nil && v.Failure.Description == DeploymentTimedOut
	if until := elected.Add(reportGrace); timedOut && deployment.CreateTime.Before(elected) && now.Before(until) {
		return Verdict{Wake: until}
	}
	return v
}

// WhileAwaitingSwap puts off a timeout of a deployment whose job waits for a node to be swapped,
// unless one of its allocations has shown a fault of its own. The swap renews the deadline.
func (v Verdict) WhileAwaitingSwap(allocs []*model.Allocation, now time.Time) Verdict {
	faulty := slices.ContainsFunc(allocs, func(alloc *model.Allocation) bool {
		return alloc.Wanted() && !alloc.Released() && alloc.UnswappedNode == "" && alloc.Health() != nil && !alloc.Health().Healthy
	})
	if v.Failure == nil || v.Failure.Description != DeploymentTimedOut || faulty {
		return v
	}
	return Verdict{Replace: replaceable(allocs), Wake: now.Add(reportGrace)}
}

// replaceable lists the failed allocations that await the deployment's leave to be rescheduled.
func replaceable(allocs []*model.Allocation) (ids []string) {
	for _, alloc := range allocs {
		if alloc.Released() && alloc.Wanted() && !alloc.Transition.Reschedule {
			ids = append(ids, alloc.ID)
		}
	}
	return ids
}

func (v *Verdict) fail(description string, group model.DeploymentGroup) {
	if v.Failure == nil {
		v.Failure = &Failure{Description: description}
	}
	v.Failure.Revert = v.Failure.Revert || group.AutoRevert
}

// Resolve returns the deployment's final description, and the version to revert
// to, if any. The job's versions come newest first.
func (f Failure) Resolve(deployment *model.Deployment, versions []*model.Job) (string, *model.Job) {
	// A deployment may revert only its own version, not a newer one.
	if !f.Revert || len(versions) == 0 || versions[0].JobModifyIndex != deployment.JobModifyIndex {
		return f.Description, nil
	}
	i := slices.IndexFunc(versions, func(job *model.Job) bool { return job.Stable })
	if i < 0 {
		return f.Description + " - no stable job version to auto revert to", nil
	}
	stable := versions[i]
	if stable.SpecHash == versions[0].SpecHash {
		return fmt.Sprintf("%s - not rolling back to stable job version %d as current job has same specification", f.Description, stable.Version), nil
	}
	return fmt.Sprintf("%s - rolling back to job version %d", f.Description, stable.Version), stable
}
