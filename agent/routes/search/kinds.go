package search

import (
	"iter"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// objectKind says how one kind of object is searched.
type objectKind struct {
	permission httpapi.Permission
	// byPrefix returns the IDs with a prefix: at most one more than the limit.
	byPrefix func(r *httpapi.Request, v *state.View, prefix string) []string
	// byName offers each object's name to a fuzzy search. If it is nil, that search uses byPrefix.
	byName func(r *httpapi.Request, v *state.View, s fuzzySearch)
}

var kinds = map[contexts.Context]objectKind{
	contexts.Jobs: {
		permission: perm.ReadJob,
		byPrefix: func(r *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(v.JobsByPrefix(r.Namespace(), prefix), func(j *model.Job) (string, bool) { return j.ID, r.InScope(j.Namespace) })
		},
		byName: func(r *httpapi.Request, v *state.View, s fuzzySearch) {
			for _, job := range lists.VisibleJobs(r, v, "") {
				s.scanJob(job)
			}
		},
	},
	contexts.Allocs: {
		permission: perm.ReadJob,
		byPrefix: func(r *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(v.AllocsByPrefix(prefix), func(a *model.Allocation) (string, bool) { return a.ID, r.InScope(a.Namespace) })
		},
		byName: func(r *httpapi.Request, v *state.View, s fuzzySearch) {
			for alloc := range v.AllocsByPrefix("") {
				if r.InScope(alloc.Namespace) {
					s.try(contexts.Allocs, alloc.Name(), alloc.Namespace, alloc.ID)
				}
			}
		},
	},
	contexts.Evals: {
		permission: perm.ReadJob,
		byPrefix: func(r *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(v.EvalsByPrefix(prefix), func(e *model.Evaluation) (string, bool) { return e.ID, r.InScope(e.Namespace) })
		},
	},
	contexts.Deployments: {
		permission: perm.ReadJob,
		byPrefix: func(r *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(v.DeploymentsByPrefix(prefix), func(d *model.Deployment) (string, bool) { return d.ID, r.InScope(d.Namespace) })
		},
	},
	contexts.Nodes: {
		permission: perm.NodeRead,
		byPrefix: func(_ *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(v.NodesByPrefix(prefix), func(n *model.Node) (string, bool) { return n.ID, true })
		},
		byName: func(_ *httpapi.Request, v *state.View, s fuzzySearch) {
			for node := range v.NodesByPrefix("") {
				s.try(contexts.Nodes, node.Name, node.ID)
			}
		},
	},
	contexts.NodePools: {
		permission: perm.PoolRead,
		byPrefix: func(r *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(slices.Values(lists.VisiblePools(r, v, prefix)), func(p *api.NodePool) (string, bool) { return p.Name, true })
		},
		byName: func(r *httpapi.Request, v *state.View, s fuzzySearch) {
			for _, pool := range lists.VisiblePools(r, v, "") {
				s.try(contexts.NodePools, pool.Name, pool.Name)
			}
		},
	},
	contexts.Namespaces: {
		permission: perm.UseNamespace,
		byPrefix: func(r *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(slices.Values(lists.VisibleNamespaces(r, v, prefix)), func(n *api.Namespace) (string, bool) { return n.Name, true })
		},
		byName: func(r *httpapi.Request, v *state.View, s fuzzySearch) {
			for _, namespace := range lists.VisibleNamespaces(r, v, "") {
				s.try(contexts.Namespaces, namespace.Name)
			}
		},
	},
	contexts.ScalingPolicies: {
		permission: httpapi.ScopeNamespace.Allows(perm.CapListScalingPolicies, perm.CapReadJob),
		byPrefix: func(r *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(slices.Values(lists.ScalingPolicies(v, r.Namespace())), func(p *api.ScalingPolicy) (string, bool) {
				return p.ID, r.InScope(p.Namespace) && strings.HasPrefix(p.ID, prefix)
			})
		},
	},
	contexts.Plugins: {
		permission: perm.PluginList,
		byPrefix: func(_ *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(v.CSIPluginsByPrefix(prefix), func(p *model.CSIPlugin) (string, bool) { return p.ID, true })
		},
		byName: func(_ *httpapi.Request, v *state.View, s fuzzySearch) {
			for plugin := range v.CSIPluginsByPrefix("") {
				s.try(contexts.Plugins, plugin.ID)
			}
		},
	},
	contexts.Volumes: {
		permission: perm.CSIList,
		byPrefix: func(r *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(v.CSIVolumesByPrefix(r.Namespace(), prefix), func(volume *model.CSIVolume) (string, bool) {
				return volume.ID, r.InScope(volume.Namespace)
			})
		},
	},
	contexts.HostVolumes: {
		permission: perm.HostVolumeRead,
		byPrefix: func(r *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(v.DynamicVolumesByPrefix(prefix), func(volume *model.DynamicVolume) (string, bool) {
				return volume.ID, r.InScope(volume.Namespace)
			})
		},
	},
	contexts.Variables: {
		permission: httpapi.ScopeVariables.Allows(perm.CapList),
		byPrefix: func(r *httpapi.Request, v *state.View, prefix string) []string {
			return firstIDs(slices.Values(lists.VisibleVariables(r, v, prefix)), func(found *model.Variable) (string, bool) { return found.Path, true })
		},
		byName: func(r *httpapi.Request, v *state.View, s fuzzySearch) {
			for _, found := range lists.VisibleVariables(r, v, "") {
				s.try(contexts.Variables, found.Path, found.Namespace, found.Path)
			}
		},
	},
}

func firstIDs[T any](items iter.Seq[T], identify func(T) (id string, wanted bool)) []string {
	var ids []string
	for item := range items {
		if id, wanted := identify(item); wanted {
			if ids = append(ids, id); len(ids) > maxPrefixMatches {
				break
			}
		}
	}
	return ids
}
