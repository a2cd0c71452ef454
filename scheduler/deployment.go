package scheduler

import (
	"maps"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// findDeployment finds the deployment of this version, and cancels any other.
func (e *evaluation) findDeployment() {
	latest := e.cluster.LatestDeployment(e.plan.Job)
	if latest == nil || e.job == nil {
		return
	}
	if latest.JobModifyIndex == e.job.JobModifyIndex && !e.job.Stop {
		e.deployment = latest
		return
	}
	if latest.Active() {
		end := model.DeploymentEnd{ID: latest.ID, Status: api.DeploymentStatusCancelled, Description: "Cancelled due to newer version of job"}
		if e.job.Stop {
			end.Description = "Cancelled because job is stopped"
		}
		e.plan.EndDeployments = append(e.plan.EndDeployments, end)
	}
}

// deploymentHalted reports whether this version's roll-out is paused or has been given up.
func (e *evaluation) deploymentHalted() bool {
	return e.deployment != nil && e.deployment.Status != api.DeploymentStatusRunning && !e.deploymentSucceeded()
}

func (e *evaluation) deploymentSucceeded() bool {
	return e.deployment != nil && e.deployment.Status == api.DeploymentStatusSuccessful
}

func (g *group) usesDeployments() bool {
	return !g.job.RunsToCompletion() && g.spec.Update.MaxParallel > 0
}

// deploymentState is the group's entry in this version's deployment, unless that has succeeded.
func (g *group) deploymentState() (state model.DeploymentGroup, found bool) {
	if g.deployment != nil && !g.deploymentSucceeded() {
		state, found = g.deployment.Groups[g.name]
	}
	return state, found
}

// deploymentToJoin is the ID for new and updated allocations of this version, or "".
func (g *group) deploymentToJoin() string {
	if _, deploying := g.deploymentState(); deploying && g.deployment.Active() {
		return g.deployment.ID
	}
	return ""
}

// isPendingCanary reports whether the allocation is a canary that can still be promoted.
func (g *group) isPendingCanary(alloc *model.Allocation) bool {
	state, _ := g.deploymentState()
	return alloc.Canary && state.AwaitsPromotion() && alloc.DeploymentID == g.deploymentToJoin()
}

// wasPromoted reports whether the canary's group has been promoted. Promotion clears
// the Canary flag, but at cluster version 1 not of one whose plan was committed just afterwards.
func (g *group) wasPromoted(canary *model.Allocation) bool {
	return g.deployment != nil && canary.DeploymentID == g.deployment.ID && g.deployment.Groups[g.name].Promoted
}

// beginDeployment adds the group to this version's deployment, which it creates
// if need be. Total is the number of allocations that will join.
func (g *group) beginDeployment(total, outdated int) {
	if _, deploying := g.deploymentState(); deploying || !g.usesDeployments() || g.deploymentHalted() {
		return
	}
	update := g.spec.Update
	state := model.DeploymentGroup{
		AutoRevert:       update.AutoRevert,
		AutoPromote:      update.AutoPromote,
		ProgressDeadline: update.ProgressDeadline,
		DesiredTotal:     total,
	}
	switch {
	case !g.canarying:
	case g.job.RunsOnEveryNode():
		state.DesiredCanaries = systemCanaries(update, total, outdated)
	default:
		state.DesiredCanaries = update.Canary
	}
	deployment := g.plannedDeployment()
	deployment.Groups[g.name] = state
	deployment.StatusDescription = deployment.RunningDescription()
}

// plannedDeployment returns a running deployment that is in the plan and may be changed.
func (e *evaluation) plannedDeployment() *model.Deployment {
	switch {
	case e.plan.Deployment != nil:
	case e.deployment != nil && e.deployment.Active():
		e.plan.Deployment = new(*e.deployment)
		e.plan.Deployment.Groups = maps.Clone(e.deployment.Groups)
	default:
		e.plan.Deployment = &model.Deployment{
			ID: e.newID(), Namespace: e.job.Namespace, JobID: e.job.ID,
			JobVersion: e.job.Version, JobModifyIndex: e.job.JobModifyIndex, JobCreateIndex: e.job.CreateIndex,
			Groups: map[string]model.DeploymentGroup{},
			Status: api.DeploymentStatusRunning,
		}
	}
	e.deployment = e.plan.Deployment
	return e.deployment
}
