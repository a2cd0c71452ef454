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
// progress deadline, failed ones are replaced until then. Without one, the first
// unhealthy allocation fails the deployment.
func (v *Verdict) judgeUnfinished(group model.DeploymentGroup, members []*model.Allocation, now time.Time) {
	if group.ProgressDeadline == 0 {
		if group.UnhealthyAllocs > 0 {
			v.fail(DeploymentUnhealthy, group)
		}
		return
	}
	// The clock starts with the first placement: until then the group waits for capacity.
	deadline := group.RequireProgressBy
	if !deadline.IsZero() && !now.Before(deadline) {
		v.fail(DeploymentTimedOut, group)
		return
	}
	v.Wake = Earliest(v.Wake, deadline)
	for _, alloc := range members {
		if alloc.Failed() && alloc.Wanted() && !alloc.Transition.Reschedule {
			v.Replace = append(v.Replace, alloc.ID)
		}
	}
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
