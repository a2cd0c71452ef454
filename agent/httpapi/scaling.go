package httpapi

import (
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/nomad/state"
)

func getJobScale(r *request, v *state.View) (any, error) {
	job := v.Job(r.jobKey())
	if job == nil {
		return nil, errJobNotFound
	}
	return view.NewScaleStatus(v, job), nil
}

func scaleJob(r *request, in *api.ScalingRequest) (any, error) {
	if err := r.sameID("the job in Target", in.Target["Job"]); err != nil {
		return nil, err
	}
	if r.Server.Store().View().Job(r.jobKey()) == nil {
		return nil, notFound("job %q not found", r.id())
	}
	outcome, err := r.Server.Jobs.Scale(r.jobKey(), in)
	if outcome.Job == nil {
		outcome.Job = r.Server.Store().View().Job(r.jobKey())
	}
	return r.registered(outcome, nil, blameCaller(err))
}

func scalingPolicies(v *state.View, namespace string) []*api.ScalingPolicy {
	var policies []*api.ScalingPolicy
	for job := range v.JobsByPrefix(namespace, "") {
		policies = append(policies, view.NewScalingPolicies(job)...)
	}
	return policies
}

func listScalingPolicies(r *request, v *state.View) (any, error) {
	var policies []*api.ScalingPolicy
	for _, policy := range scalingPolicies(v, r.namespace()) {
		if r.covers(policy.Namespace) && r.selects("job", policy.Target["Job"]) && strings.HasPrefix(policy.Type, r.param("type")) {
			policies = append(policies, policy)
		}
	}
	return listing[*api.ScalingPolicy]{
		position: func(p *api.ScalingPolicy) position { return position{id: p.ID} },
		whole:    func(p *api.ScalingPolicy) any { return p },
		stub:     func(p *api.ScalingPolicy) any { return view.NewScalingPolicyStub(p) },
	}.page(r, policies)
}

func getScalingPolicy(r *request, v *state.View) (any, error) {
	for _, policy := range scalingPolicies(v, api.AllNamespacesNamespace) {
		if policy.ID == r.id() {
			return policy, nil
		}
	}
	return nil, notFound("policy not found")
}
