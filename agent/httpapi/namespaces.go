package httpapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func listNamespaces(r *request, v *state.View) (any, error) {
	show := func(n *api.Namespace) any { return n }
	return listing[*api.Namespace]{
		position: func(n *api.Namespace) position { return position{id: n.Name} },
		whole:    show,
		stub:     show,
	}.page(r, r.visibleNamespaces(v, r.param("prefix")))
}

func (r *request) visibleNamespaces(v *state.View, prefix string) []*api.Namespace {
	return keep(v.NamespacesByPrefix(prefix), func(n *api.Namespace) bool { return r.caller.may(useNamespace, n.Name) })
}

func getNamespace(r *request, v *state.View) (any, error) {
	if !r.caller.may(useNamespace, r.id()) {
		return nil, model.ErrDenied
	}
	namespace := v.Namespace(r.id())
	if namespace == nil {
		return nil, notFound("Namespace not found")
	}
	return namespace, nil
}

func putNamespace(r *request, namespace *api.Namespace) (any, error) {
	if len(r.path) > 0 {
		if err := r.requireID("Namespace name", namespace.Name); err != nil {
			return nil, err
		}
	}
	return r.indexOnly(r.Server.Admin.PutNamespace(namespace))
}

func deleteNamespace(r *request) (any, error) {
	return r.indexOnly(r.Server.Admin.DeleteNamespace(r.id()))
}
