package upstream

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

func (r *replay) putDeployment(d *deployment) {
	old := value(r.deployments.get(d.ID))
	d.CreateIndex, d.ModifyIndex = r.created(old.CreateIndex), r.index
	// The scheduler's copy may be older than what clients have reported.
	for name, group := range d.TaskGroups {
		if was := old.TaskGroups[name]; was != nil && r.modern {
			group.PlacedAllocs, group.HealthyAllocs, group.UnhealthyAllocs = was.PlacedAllocs, was.HealthyAllocs, was.UnhealthyAllocs
			group.RequireProgressBy, group.PlacedCanaries, group.Promoted = was.RequireProgressBy, was.PlacedCanaries, was.Promoted
		}
	}
	r.deployments.put(d)
	r.deploymentsOf.add(d.jobKey(), d.ID, d)
	stableIfSuccessful(r, d)
}

// hasTimes is false in 1.7.
func (d *deployment) hasTimes() bool { return d.CreateTime != 0 }

func stableIfSuccessful(r *replay, d *deployment) {
	if d.Status == api.DeploymentStatusSuccessful {
		r.markStable(key{d.Namespace, d.JobID, d.JobVersion}, true)
	}
}

func (r *replay) isActive(deploymentID string) bool {
	d := r.deployments.get(deploymentID)
	return d != nil && !slices.Contains([]string{api.DeploymentStatusFailed, api.DeploymentStatusSuccessful, api.DeploymentStatusCancelled}, d.Status)
}

type deploymentStatus struct {
	DeploymentID, Status, StatusDescription string
	UpdatedAt                               int64
}

func (r *replay) setDeploymentStatus(update *deploymentStatus) {
	d := r.deployments.get(update.DeploymentID)
	d.Status, d.StatusDescription, d.ModifyIndex, d.ModifyTime = update.Status, update.StatusDescription, r.index, update.UpdatedAt
	stableIfSuccessful(r, d)
}

// A verdict may end a deployment, and may have the version of the job to go back to.
type verdict struct {
	request
	DeploymentUpdate *deploymentStatus
	Job              *job
	Eval             *evaluation
}

func (r *replay) accepts(v *verdict) bool {
	return (v.DeploymentUpdate == nil || r.isActive(v.DeploymentUpdate.DeploymentID)) && (v.Job == nil || r.mayHold(v.Job))
}

func updateDeployment(r *replay, v *verdict) {
	if !r.accepts(v) {
		return
	}
	if v.DeploymentUpdate != nil {
		r.setDeploymentStatus(v.DeploymentUpdate)
	}
	if v.Job != nil {
		r.putJob(v.Job, nil)
	}
	if v.Eval != nil {
		r.putEval(v.Eval)
	}
}

func setHealth(r *replay, e *struct {
	verdict
	DeploymentID                                 string
	HealthyAllocationIDs, UnhealthyAllocationIDs []string
	Timestamp                                    time.Time
}) {
	ids := slices.Concat(e.HealthyAllocationIDs, e.UnhealthyAllocationIDs)
	foreign := func(id string) bool {
		return r.allocs.get(id) == nil || r.allocs.get(id).DeploymentID != e.DeploymentID
	}
	if !r.isActive(e.DeploymentID) || slices.ContainsFunc(ids, foreign) || !r.accepts(&e.verdict) {
		return
	}
	for i, id := range ids {
		a := r.allocs.get(id)
		old := *a
		a.DeploymentStatus.Healthy, a.DeploymentStatus.Timestamp = new(i < len(e.HealthyAllocationIDs)), e.Timestamp
		if a.ModifyIndex = r.index; r.deployments.get(e.DeploymentID).hasTimes() {
			a.ModifyTime = e.Timestamp.UnixNano()
		}
		deploymentFollowsAlloc(r, &old, a)
	}
	updateDeployment(r, &e.verdict)
}

func promote(r *replay, e *struct {
	request
	DeploymentID string
	All          bool
	Groups       []string
	PromotedAt   int64
	Eval         *evaluation
}) {
	if !r.isActive(e.DeploymentID) {
		return
	}
	d := r.deployments.get(e.DeploymentID)
	var canaries []*allocation
	var chosen []*deploymentGroup
	for name, group := range d.TaskGroups {
		if !e.All && !slices.Contains(e.Groups, name) {
			continue
		}
		healthy := 0
		for _, id := range group.PlacedCanaries {
			if a := r.allocs.get(id); a != nil && a.DeploymentID == d.ID && !a.over() && value(a.DeploymentStatus.Healthy) {
				canaries, healthy = append(canaries, a), healthy+1
			}
		}
		if healthy < group.DesiredCanaries {
			return
		}
		chosen = append(chosen, group)
	}
	for _, group := range chosen {
		if group.Promoted = true; group.ProgressDeadline > 0 && !group.RequireProgressBy.IsZero() {
			group.RequireProgressBy = r.now.Add(group.ProgressDeadline)
		}
	}
	for _, a := range canaries {
		a.DeploymentStatus.Canary, a.ModifyIndex, a.AllocModifyIndex = false, r.index, r.index
	}
	waits := false
	for _, group := range d.TaskGroups {
		waits = waits || group.DesiredCanaries > 0 && !group.Promoted
	}
	if !waits && d.Status == api.DeploymentStatusRunning {
		d.StatusDescription = "Deployment is running"
	}
	d.ModifyIndex, d.ModifyTime = r.index, e.PromotedAt
	if e.Eval != nil {
		r.putEval(e.Eval)
	}
}

func deleteDeployments(r *replay, e *struct {
	request
	Deployments []string
}) {
	if r.deployments.hasAll(e.Deployments) {
		r.deployments.removeAll(e.Deployments)
	}
}

// deploymentFollowsAlloc counts an allocation as it joins a deployment, and as its health becomes known.
func deploymentFollowsAlloc(r *replay, old, a *allocation) {
	d := r.deployments.get(a.DeploymentID)
	if d == nil || d.TaskGroups[a.TaskGroup] == nil {
		return
	}
	group := d.TaskGroups[a.TaskGroup]
	was, is := value(old).DeploymentStatus.Healthy, a.DeploymentStatus.Healthy
	deadline := group.RequireProgressBy
	switch {
	case old == nil || old.DeploymentID != a.DeploymentID:
		if group.PlacedAllocs++; deadline.IsZero() {
			deadline = unixNano(a.ModifyTime).Add(group.ProgressDeadline)
		}
	case is != nil && *is && was == nil:
		if group.HealthyAllocs++; a.DeploymentStatus.Timestamp.Add(group.ProgressDeadline).After(deadline) {
			deadline = a.DeploymentStatus.Timestamp.Add(group.ProgressDeadline)
		}
	case is != nil && !*is && was == nil:
		group.UnhealthyAllocs++
	case is != nil && !*is && *was:
		group.HealthyAllocs, group.UnhealthyAllocs = group.HealthyAllocs-1, group.UnhealthyAllocs+1
	default:
		return
	}
	if group.ProgressDeadline != 0 {
		group.RequireProgressBy = deadline
	}
	if a.DeploymentStatus.Canary && !slices.Contains(group.PlacedCanaries, a.ID) {
		group.PlacedCanaries = append(group.PlacedCanaries, a.ID)
	}
	if d.ModifyIndex = r.index; d.hasTimes() {
		d.ModifyTime = a.ModifyTime
	}
}
