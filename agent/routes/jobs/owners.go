package jobs

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/nomad/state"
)

// evalNamespace is the httpapi.Owner of an evaluation.
func evalNamespace(v *state.View, id string) string {
	if eval := v.Eval(id); eval != nil {
		return eval.Namespace
	}
	return ""
}

// deploymentNamespace is the httpapi.Owner of a deployment.
func deploymentNamespace(v *state.View, id string) string {
	if deployment := v.Deployment(id); deployment != nil {
		return deployment.Namespace
	}
	return ""
}

// scalingPolicyNamespace is the httpapi.Owner of a scaling policy.
func scalingPolicyNamespace(v *state.View, id string) string {
	for _, policy := range lists.ScalingPolicies(v, api.AllNamespacesNamespace) {
		if policy.ID == id {
			return policy.Namespace
		}
	}
	return ""
}
