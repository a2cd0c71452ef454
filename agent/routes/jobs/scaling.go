package jobs

import (
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/nomad/state"
)

func getJobScale(r *httpapi.Request, v *state.View) (any, error) {
	job := v.Job(r.JobKey())
	if job == nil {
		return nil, errJobNotFound
	}
	return view.NewScaleStatus(v, job), nil
}

func (d Deps) scaleJob(r *httpapi.Request, in *api.ScalingRequest) (any, error) {
	if err := r.SameID("the job in Target", in.Target["Job"]); err != nil {
		return nil, err
	}
	if r.View().Job(r.JobKey()) == nil {
		return nil, httpapi.NotFound("job %q not found", r.ID())
	}
	outcome, err := d.Jobs.Scale(r.JobKey(), in)
	if outcome.Job == nil {
		outcome.Job = r.View().Job(r.JobKey())
	}
	return respondRegistered(r, outcome, nil, httpapi.AsClientError(err))
}

func listScalingPolicies(r *httpapi.Request, v *state.View) (any, error) {
	var policies []*api.ScalingPolicy
	for _, policy := range lists.ScalingPolicies(v, r.Namespace()) {
		if r.InScope(policy.Namespace) && r.Matches("job", policy.Target["Job"]) && strings.HasPrefix(policy.Type, r.Param("type")) {
			policies = append(policies, policy)
		}
	}
	return httpapi.Listing[*api.ScalingPolicy]{
		Position: func(p *api.ScalingPolicy) httpapi.Position { return httpapi.Position{ID: p.ID} },
		Full:     func(p *api.ScalingPolicy) any { return p },
		Stub:     func(p *api.ScalingPolicy) any { return view.NewScalingPolicyStub(p) },
	}.Page(r, policies)
}

func getScalingPolicy(r *httpapi.Request, v *state.View) (any, error) {
	for _, policy := range lists.ScalingPolicies(v, api.AllNamespacesNamespace) {
		if policy.ID == r.ID() {
			return policy, nil
		}
	}
	return nil, httpapi.NotFound("policy not found")
}
