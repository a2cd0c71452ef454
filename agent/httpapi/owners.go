package httpapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/state"
)

// An owner gives the namespace of the object with an ID, or "" if there is none.
type owner func(v *state.View, id string) string

func theAlloc(v *state.View, id string) string {
	if alloc := v.Alloc(id); alloc != nil {
		return alloc.Namespace
	}
	return ""
}

func theEval(v *state.View, id string) string {
	if eval := v.Eval(id); eval != nil {
		return eval.Namespace
	}
	return ""
}

func theDeployment(v *state.View, id string) string {
	if deployment := v.Deployment(id); deployment != nil {
		return deployment.Namespace
	}
	return ""
}

func theScalingPolicy(v *state.View, id string) string {
	for _, policy := range scalingPolicies(v, api.AllNamespacesNamespace) {
		if policy.ID == id {
			return policy.Namespace
		}
	}
	return ""
}
