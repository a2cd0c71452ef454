package namespaces

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func listNamespaces(r *httpapi.Request, v *state.View) (any, error) {
	show := func(n *api.Namespace) any { return n }
	return httpapi.Listing[*api.Namespace]{
		Position: func(n *api.Namespace) httpapi.Position { return httpapi.Position{ID: n.Name} },
		Full:     show,
		Stub:     show,
	}.Page(r, lists.VisibleNamespaces(r, v, r.Param("prefix")))
}

func getNamespace(r *httpapi.Request, v *state.View) (any, error) {
	if !r.Caller.May(perm.UseNamespace, r.ID()) {
		return nil, model.ErrDenied
	}
	namespace := v.Namespace(r.ID())
	if namespace == nil {
		return nil, httpapi.NotFound("Namespace not found")
	}
	return namespace, nil
}

func (d Deps) putNamespace(r *httpapi.Request, namespace *api.Namespace) (any, error) {
	if len(r.PathValues) > 0 {
		if err := r.RequireID("Namespace name", namespace.Name); err != nil {
			return nil, err
		}
	}
	return r.IndexOnly(d.Admin.PutNamespace(namespace))
}

func (d Deps) deleteNamespace(r *httpapi.Request) (any, error) {
	return r.IndexOnly(d.Admin.DeleteNamespace(r.ID()))
}
