package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

func editDeployment(stored *model.Deployment) *model.Deployment {
	deployment := edit(stored)
	deployment.Groups = maps.Clone(stored.Groups)
	return deployment
}

func (w *write) putDeployment(deployment *model.Deployment) {
	deployment.ModifyIndex, deployment.ModifyTime = w.index, w.now
	deployments.Put(w.txn, deployment)
}

// extendDeployment creates a deployment, or adds the groups that it lacks. Of
// the others it takes only the goals, since their counts may have moved on.
func extendDeployment(w *write, planned *model.Deployment) {
	stored := w.Deployment(planned.ID)
	if stored == nil {
		planned.CreateIndex, planned.CreateTime = w.index, w.now
		w.putDeployment(planned)
		return
	}
	deployment := editDeployment(stored)
	for name, group := range planned.Groups {
		if known, exists := deployment.Groups[name]; exists {
			if group.DesiredTotal > known.DesiredTotal && !known.AwaitsPromotion() {
				renewAfterSetback(w, &known)
			}
			known.DesiredTotal, known.DesiredCanaries = group.DesiredTotal, group.DesiredCanaries
			group = known
		}
		deployment.Groups[name] = group
	}
	w.putDeployment(deployment)
}

func (w *write) endDeployment(stored *model.Deployment, status, description string) {
	if stored == nil || !stored.Active() {
		return
	}
	deployment := edit(stored)
	deployment.Status, deployment.StatusDescription = status, description
	w.putDeployment(deployment)
	if version := w.JobVersion(stored.JobKey(), stored.JobVersion); version != nil && status == api.DeploymentStatusSuccessful {
		w.changeVersion(version, func(j *model.Job) { j.Stable = true })
	}
}

// countInDeployment follows an allocation into its deployment and to its verdict.
func countInDeployment(w *write, before, after *model.Allocation) {
	if after.DeploymentID == "" {
		return
	}
	joined := before == nil || before.DeploymentID != after.DeploymentID
	var was *model.Health
	if !joined {
		was = before.Health()
	}
	healthy, unhealthy := healthCounts(after.Health())
	wasHealthy, wasUnhealthy := healthCounts(was)
	if !joined && healthy == wasHealthy && unhealthy == wasUnhealthy {
		if before.CountsAsHealthy() && !after.CountsAsHealthy() {
			noteHealthyLost(w, after)
		}
		return
	}
	stored := w.Deployment(after.DeploymentID)
	if stored == nil {
		return
	}
	group, known := stored.Groups[after.GroupName]
	if !known {
		return
	}

	if joined {
		group.PlacedAllocs++
		if after.Canary {
			group.PlacedCanaries = append(slices.Clip(group.PlacedCanaries), after.ID)
		}
	}
	group.HealthyAllocs += healthy - wasHealthy
	group.UnhealthyAllocs += unhealthy - wasUnhealthy
	if group.RequireProgressBy.IsZero() || healthy > wasHealthy {
		renewDeadline(w, &group)
	}
	deployment := editDeployment(stored)
	deployment.Groups[after.GroupName] = group
	w.putDeployment(deployment)
}

func noteHealthyLost(w *write, alloc *model.Allocation) {
	stored := w.Deployment(alloc.DeploymentID)
	if stored == nil || !stored.Active() {
		return
	}
	if group, known := stored.Groups[alloc.GroupName]; known && renewAfterSetback(w, &group) {
		deployment := editDeployment(stored)
		deployment.Groups[alloc.GroupName] = group
		w.putDeployment(deployment)
	}
}

// renewAfterSetback gives a group that had reached its goal a whole deadline to reach
// it again. The old one may have passed while it waited for promotion or for other groups.
func renewAfterSetback(w *write, group *model.DeploymentGroup) (renewed bool) {
	goal := group.DesiredTotal
	if group.AwaitsPromotion() {
		goal = group.DesiredCanaries
	}
	if w.ClusterVersion() < 2 || group.RequireProgressBy.IsZero() || group.HealthyAllocs < goal {
		return false
	}
	renewDeadline(w, group)
	return true
}

func healthCounts(health *model.Health) (healthy, unhealthy int) {
	switch {
	case health == nil:
		return 0, 0
	case health.Healthy:
		return 1, 0
	}
	return 0, 1
}

func renewDeadline(w *write, group *model.DeploymentGroup) {
	if group.ProgressDeadline > 0 {
		group.RequireProgressBy = w.now.Add(group.ProgressDeadline)
	}
}

func (w *write) evaluateIfDeploying(id string) {
	if deployment := w.Deployment(id); deployment != nil && deployment.Active() {
		w.evaluateDeployment(deployment)
	}
}

// activeDeployment takes the verb for its refusal, whose text clients match.
func activeDeployment(w *write, id, verb string) (*model.Deployment, error) {
	deployment := w.Deployment(id)
	if deployment == nil {
		return nil, model.NotFound.Errorf("deployment not found")
	}
	if !deployment.Active() {
		return nil, model.Conflict.Errorf("can't %s terminal deployment: it is %s", verb, deployment.Status)
	}
	return deployment, nil
}

func setDeploymentStatus(w *write, cmd *model.SetDeploymentStatus) error {
	verbs := map[string]string{api.DeploymentStatusPaused: "pause", api.DeploymentStatusRunning: "resume", api.DeploymentStatusFailed: "fail"}
	stored, err := activeDeployment(w, cmd.ID, cmp.Or(verbs[cmd.Status], "end"))
	if err != nil {
		return err
	}
	deployment := editDeployment(stored)
	deployment.Status, deployment.StatusDescription = cmd.Status, cmd.Description
	switch cmd.Status {
	case api.DeploymentStatusPaused:
		w.putDeployment(deployment)
		// What waited for room no longer does.
		w.capacityGrew()
		return nil
	case api.DeploymentStatusRunning:
		// Time spent paused does not count against the deadlines.
		for name, group := range deployment.Groups {
			if !group.RequireProgressBy.IsZero() && stored.Status == api.DeploymentStatusPaused {
				renewDeadline(w, &group)
				deployment.Groups[name] = group
			}
		}
		w.putDeployment(deployment)
	default:
		w.endDeployment(stored, cmd.Status, cmd.Description)
	}
	w.evaluateDeployment(stored)
	if cmd.Revert != nil {
		return registerJob(w, cmd.Revert)
	}
	return nil
}

func promoteDeployment(w *write, cmd *model.PromoteDeployment) error {
	stored, err := activeDeployment(w, cmd.ID, "promote")
	if err != nil {
		return err
	}
	for _, name := range cmd.Groups {
		if _, known := stored.Groups[name]; !known {
			return model.Invalid.Errorf("deployment %s has no task group %q", model.ShortID(cmd.ID), name)
		}
	}
	deployment := editDeployment(stored)
	var promoted []*model.Allocation
	for _, name := range sortedKeys(deployment.Groups) {
		group := deployment.Groups[name]
		if !group.AwaitsPromotion() || len(cmd.Groups) > 0 && !slices.Contains(cmd.Groups, name) {
			continue
		}
		canaries := slices.DeleteFunc(w.AllocsByDeployment(stored), func(a *model.Allocation) bool {
			return a.GroupName != name || !a.Canary
		})
		if healthy := model.CountHealthy(canaries); healthy < group.DesiredCanaries {
			return model.Conflict.Errorf("Task group %q has %d/%d healthy allocations", name, healthy, group.DesiredCanaries)
		}
		group.Promoted = true
		renewDeadline(w, &group)
		deployment.Groups[name] = group
		promoted = append(promoted, canaries...)
	}
	if len(promoted) == 0 {
		return model.Conflict.Errorf("no canaries to promote")
	}
	if deployment.Status == api.DeploymentStatusRunning {
		deployment.StatusDescription = deployment.RunningDescription()
	}
	w.putDeployment(deployment)
	for _, canary := range promoted {
		w.changeAlloc(canary.ID, func(a *model.Allocation) bool {
			a.Canary = false
			return true
		})
	}
	w.evaluateDeployment(deployment)
	return nil
}

func setAllocHealth(w *write, cmd *model.SetAllocHealth) error {
	deployment, err := activeDeployment(w, cmd.DeploymentID, "set health of allocations for a")
	if err != nil {
		return err
	}
	for _, id := range sortedKeys(cmd.Healthy) {
		if alloc := w.Alloc(id); alloc == nil || alloc.DeploymentID != deployment.ID {
			return model.Invalid.Errorf("allocation %q is not part of deployment %s", id, model.ShortID(deployment.ID))
		}
		w.changeAlloc(id, func(a *model.Allocation) bool {
			a.HealthOverride = &model.Health{DeploymentID: deployment.ID, Healthy: cmd.Healthy[id], Time: w.now}
			return true
		})
	}
	w.evaluateDeployment(deployment)
	return nil
}
