package transfer

import (
	"context"
	"fmt"
	"maps"
	"net/http"

	"github.com/drover/drover/command/internal/ptr"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const kindVariable = "variable"

// variablePath escapes nothing: a variable's path has no character that needs it.
func variablePath(path string) string { return "var/" + path }

var variables = kind{name: kindVariable, path: variablePath, list: listVariables, read: readVariable}

func listVariables(ctx context.Context, s *source) (refs []Ref, err error) {
	stubs, err := list[api.VariableMetadata](ctx, s.reader, api.AllNamespacesNamespace, "vars")
	for _, stub := range stubs {
		if stub.Namespace != ledgerNamespace {
			refs = append(refs, Ref{kindVariable, stub.Namespace, stub.Path})
		}
	}
	return refs, err
}

func readVariable(ctx context.Context, s *source, ref Ref) (*object, error) {
	variable, err := get[api.Variable](ctx, s.reader, ref.Namespace, variablePath(ref.Name))
	if variable == nil {
		return nil, err
	}
	// A digest of the items would let a reader of the ledger try out passwords.
	o := &object{Ref: ref, digest: fmt.Sprint(variable.ModifyIndex), needs: []Ref{namespaceRef(ref.Namespace)}}
	o.find = func(ctx context.Context, t *target) (*targetState, error) {
		theirs, err := get[api.Variable](ctx, t.reader, ref.Namespace, variablePath(ref.Name))
		if theirs == nil {
			return nil, err
		}
		return &targetState{index: theirs.ModifyIndex, same: maps.Equal(theirs.Items, variable.Items)}, nil
	}
	o.write = func(ctx context.Context, t *target, over *targetState) (uint64, error) {
		return t.putVariable(ctx, &api.Variable{Namespace: ref.Namespace, Path: ref.Name, Items: variable.Items}, ptr.Deref(over).index)
	}
	if variable.Lock != nil {
		o.note(Lost, "its lock is not copied: stop the holder before anything on the target asks for it")
	}
	if len(variable.Items) == 0 {
		return o.exclude(Skipped, "it has no items"), nil
	}
	return o.refuseOn(model.CheckVariablePath(ref.Name)), nil
}

// putVariable writes a variable if its modify index is still index, or if index is 0 and
// it does not exist.
func (t *target) putVariable(ctx context.Context, variable *api.Variable, index uint64) (uint64, error) {
	index, err := t.put(ctx, variable.Namespace, fmt.Sprintf("%s?cas=%d", variablePath(variable.Path), index), variable, nil)
	if hasStatus(err, http.StatusConflict) {
		err = errChangedMeanwhile // the answer holds the variable's items
	}
	return index, err
}
