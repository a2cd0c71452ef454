package httpapi

import (
	"slices"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var _ = addSearch(contexts.Variables,
	func(r *request, v *state.View, prefix string) []string {
		return firstIDs(slices.Values(r.visibleVariables(v, prefix)), func(found *model.Variable) (string, bool) { return found.Path, true })
	},
	func(r *request, v *state.View, try func(name string, scope ...string)) {
		for _, found := range r.visibleVariables(v, "") {
			try(found.Path, found.Namespace, found.Path)
		}
	})
