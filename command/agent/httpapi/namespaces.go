package httpapi

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/admit"
	"github.com/drover/drover/nomad/model"
	"github.com/drover/drover/nomad/state"
)

func listNamespaces(r *request, v *state.View) (any, error) {
	show := func(n *api.Namespace) any { return n }
	return listing[*api.Namespace]{
		position: func(n *api.Namespace) position { return position{id: n.Name} },
		whole:    show,
		stub:     show,
	}.page(r, slices.Collect(v.NamespacesByPrefix(r.param("prefix"))))
}

func getNamespace(r *request, v *state.View) (any, error) {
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
	if err := admit.Namespace(namespace); err != nil {
		return nil, err
	}
	return r.apply(&model.PutNamespace{Namespace: *namespace})
}

func deleteNamespace(r *request) (any, error) { return r.apply(&model.DeleteNamespace{Name: r.id()}) }
