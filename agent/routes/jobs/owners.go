package jobs

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/nomad/state"
)

func evalNamespace(v *state.View, id string) string {
	if eval := v.Eval(id); eval != nil {
		return eval.Namespace
	}
	return ""
}

func deploymentNamespace(v *state.View, id string) string {
	if deployment := v.Deployment(id); deployment != nil {
		return deployment.Namespace
	}
	return ""
}

func scalingPolicyNamespace(v *state.View, id string) string {
	for _, policy := range lists.ScalingPolicies(v, api.AllNamespacesNamespace) {
		if policy.ID == id {
			return policy.Namespace
		}
	}
	return ""
}
