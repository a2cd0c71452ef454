package httpapi

import (
	"slices"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/model"
)

// searchPermission is what it takes to find objects of a kind.
func searchPermission(kind contexts.Context) permission {
	switch kind {
	case contexts.Jobs, contexts.Allocs, contexts.Evals, contexts.Deployments:
		return readJob
	case contexts.ScalingPolicies:
		return scopeNamespace.allows(capListScalingPolicies, capReadJob)
	case contexts.Volumes:
		return csiList
	case contexts.HostVolumes:
		return hostVolumeRead
	case contexts.Variables:
		return scopeVariables.allows(capList)
	case contexts.Namespaces:
		return useNamespace
	case contexts.Nodes:
		return nodeRead
	case contexts.NodePools:
		return poolRead
	case contexts.Plugins:
		return pluginList
	}
	return management
}

// searchable leaves out the kinds that the caller may not search. Asking for one by name is an error.
func (r *request) searchable(kinds []contexts.Context) ([]contexts.Context, error) {
	allowed := slices.DeleteFunc(slices.Clone(kinds), func(kind contexts.Context) bool {
		p := searchPermission(kind)
		if p.scope == scopeNamespace && kind != contexts.Namespaces {
			return !r.caller.mayList(p, r.namespace())
		}
		return !r.caller.maySomewhere(p)
	})
	if len(kinds) == 1 && len(allowed) == 0 {
		return nil, model.ErrDenied
	}
	return allowed, nil
}
