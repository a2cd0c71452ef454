package httpapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func listPools(r *request, v *state.View) (any, error) {
	show := func(p *api.NodePool) any { return view.NewNodePool(p) }
	return listing[*api.NodePool]{
		position: func(p *api.NodePool) position { return position{id: p.Name} },
		whole:    show,
		stub:     show,
	}.page(r, r.visiblePools(v, r.param("prefix")))
}

func (r *request) visiblePools(v *state.View, prefix string) []*api.NodePool {
	return keep(v.NodePoolsByPrefix(prefix), func(p *api.NodePool) bool { return r.caller.may(poolRead, p.Name) })
}

func getPool(r *request, v *state.View) (any, error) {
	pool := v.NodePool(r.id())
	if pool == nil {
		return nil, notFound("node pool not found")
	}
	return view.NewNodePool(pool), nil
}

func putPool(r *request, pool *api.NodePool) (any, error) {
	if len(r.path) > 0 {
		if err := r.requireID("Node pool name", pool.Name); err != nil {
			return nil, err
		}
	}
	if err := r.require(poolWrite, pool.Name); err != nil {
		return nil, err
	}
	_, err := r.indexOnly(r.Server.Admin.PutNodePool(pool))
	return nil, blameCaller(err)
}

func deletePool(r *request) (any, error) { return r.indexOnly(r.Server.Admin.DeleteNodePool(r.id())) }

func listPoolJobs(r *request, v *state.View) (any, error) {
	r.shows = scopeNamespace.allows(capListJobs, capReadJob)
	return pageJobs(r, v, keep(v.JobsByPrefix(r.namespace(), r.param("prefix")), func(j *model.Job) bool {
		return *j.Spec.NodePool == r.id() && r.covers(j.Namespace)
	}))
}

func listPoolNodes(r *request, v *state.View) (any, error) {
	return pageNodes(r, keep(v.NodesByPrefix(r.param("prefix")), func(n *model.Node) bool { return n.Pool == r.id() || r.id() == api.NodePoolAll }))
}
