package nodes

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func listPools(r *httpapi.Request, v *state.View) (any, error) {
	show := func(p *api.NodePool) any { return view.NewNodePool(p) }
	return httpapi.Listing[*api.NodePool]{
		Position: func(p *api.NodePool) httpapi.Position { return httpapi.Position{ID: p.Name} },
		Full:     show,
		Stub:     show,
	}.Page(r, lists.VisiblePools(r, v, r.Param("prefix")))
}

func getPool(r *httpapi.Request, v *state.View) (any, error) {
	pool := v.NodePool(r.ID())
	if pool == nil {
		return nil, httpapi.NotFound("node pool not found")
	}
	return view.NewNodePool(pool), nil
}

func (d Deps) putPool(r *httpapi.Request, pool *api.NodePool) (any, error) {
	if len(r.PathValues) > 0 {
		if err := r.RequireID("Node pool name", pool.Name); err != nil {
			return nil, err
		}
	}
	if err := r.Require(perm.PoolWrite, pool.Name); err != nil {
		return nil, err
	}
	_, err := r.IndexOnly(d.Admin.PutNodePool(pool))
	return nil, httpapi.AsClientError(err)
}

func (d Deps) deletePool(r *httpapi.Request) (any, error) {
	return r.IndexOnly(d.Admin.DeleteNodePool(r.ID()))
}

func listPoolJobs(r *httpapi.Request, v *state.View) (any, error) {
	r.ResultPermission = httpapi.ScopeNamespace.Allows(perm.CapListJobs, perm.CapReadJob)
	return lists.PageJobs(r, v, httpapi.Select(v.JobsByPrefix(r.Namespace(), r.Param("prefix")), func(j *model.Job) bool {
		return *j.Spec.NodePool == r.ID() && r.InScope(j.Namespace)
	}))
}

func listPoolNodes(r *httpapi.Request, v *state.View) (any, error) {
	return pageNodes(r, httpapi.Select(v.NodesByPrefix(r.Param("prefix")), func(n *model.Node) bool { return n.Pool == r.ID() || r.ID() == api.NodePoolAll }))
}
