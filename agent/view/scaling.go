package view

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func scalingPolicy(job *model.Job, group *api.TaskGroup) *api.ScalingPolicy {
	policy := *group.Scaling
	policy.ID = cmp.Or(job.ScalingIDs[*group.Name], model.DeriveID("scaling", job.Namespace, job.ID, *group.Name))
	policy.Namespace = job.Namespace
	policy.Target = map[string]string{"Namespace": job.Namespace, "Job": job.ID, "Group": *group.Name}
	policy.CreateIndex, policy.ModifyIndex = job.CreateIndex, job.JobModifyIndex
	return &policy
}

// NewScalingPolicies shows the policies of a job's groups. Those of a stopped
// job are disabled, so that an autoscaler leaves it alone.
func NewScalingPolicies(job *model.Job) []*api.ScalingPolicy {
	var policies []*api.ScalingPolicy
	for _, group := range job.Spec.TaskGroups {
		if group.Scaling != nil {
			policy := scalingPolicy(job, group)
			policy.Enabled = new(*policy.Enabled && !job.Stop)
			policies = append(policies, policy)
		}
	}
	return policies
}

// NewScalingPolicyStub shows a policy in a list.
func NewScalingPolicyStub(p *api.ScalingPolicy) api.ScalingPolicyListStub {
	return api.ScalingPolicyListStub{ID: p.ID, Enabled: *p.Enabled, Type: p.Type, Target: p.Target, CreateIndex: p.CreateIndex, ModifyIndex: p.ModifyIndex}
}

// NewScaleStatus shows each group's count beside the allocations that it has.
func NewScaleStatus(v *state.View, job *model.Job) api.JobScaleStatusResponse {
	groups := map[string]api.TaskGroupScaleStatus{}
	events := v.JobActivity(job.JobKey).ScalingEvents
	for _, group := range job.Spec.TaskGroups {
		groups[*group.Name] = api.TaskGroupScaleStatus{Desired: *group.Count, Events: events[*group.Name]}
	}
	for _, alloc := range v.AllocsByJob(job.JobKey) {
		status, known := groups[alloc.GroupName]
		if !known || !alloc.Wanted() || alloc.Released() {
			continue
		}
		status.Placed++
		if alloc.ClientStatus() == api.AllocClientStatusRunning {
			status.Running++
		}
		if health := alloc.Health(); health != nil && health.Healthy {
			status.Healthy++
		} else if health != nil {
			status.Unhealthy++
		}
		groups[alloc.GroupName] = status
	}
	return api.JobScaleStatusResponse{
		JobID:          job.ID,
		Namespace:      job.Namespace,
		JobCreateIndex: job.CreateIndex,
		JobModifyIndex: job.ModifyIndex,
		JobStopped:     job.Stop,
		TaskGroups:     groups,
	}
}
