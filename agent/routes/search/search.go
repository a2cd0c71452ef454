package search

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

const (
	maxPrefixMatches = 20
	maxFuzzyMatches  = 100
	minFuzzyLength   = 2
)

func searchedContexts(wanted contexts.Context) ([]contexts.Context, error) {
	all := slices.Sorted(maps.Keys(kinds))
	switch {
	case wanted == contexts.All:
		return all, nil
	case slices.Contains(all, wanted):
		return []contexts.Context{wanted}, nil
	}
	return nil, fmt.Errorf("context must be one of %v or 'all'; got %q", all, wanted)
}

type searchResults[T any] struct {
	Matches     map[contexts.Context][]T
	Truncations map[contexts.Context]bool
	httpapi.QueryMeta
}

func (s *searchResults[T]) set(kind contexts.Context, matches []T, limit int) {
	s.Matches[kind], s.Truncations[kind] = matches[:min(len(matches), limit)], len(matches) > limit
}

// search answers with what find puts into the results for each wanted context.
func search[T any](r *httpapi.Request, wanted contexts.Context, find func(*state.View, contexts.Context, *searchResults[T])) (any, error) {
	searched, err := searchedContexts(wanted)
	if err != nil {
		return nil, err
	}
	return httpapi.Blocking(func(_ *httpapi.Request, v *state.View) (any, error) {
		allowed, err := searchable(r, searched)
		if err != nil {
			return nil, err
		}
		results := &searchResults[T]{Matches: map[contexts.Context][]T{}, Truncations: map[contexts.Context]bool{}}
		for _, kind := range allowed {
			r.ResultPermission, results.Truncations[kind] = kinds[kind].permission, false
			find(v, kind, results)
		}
		results.QueryMeta = r.QueryMeta(v.Index())
		return results, nil
	})(r)
}

func searchByPrefix(r *httpapi.Request, in *api.SearchRequest) (any, error) {
	return search(r, in.Context, func(v *state.View, kind contexts.Context, results *searchResults[string]) {
		results.set(kind, kinds[kind].byPrefix(r, v, in.Prefix), maxPrefixMatches)
	})
}

// searchable leaves out the kinds that the caller may not search. Asking for one by name is an error.
func searchable(r *httpapi.Request, wanted []contexts.Context) ([]contexts.Context, error) {
	allowed := slices.DeleteFunc(slices.Clone(wanted), func(kind contexts.Context) bool {
		p := kinds[kind].permission
		if p.Scope == httpapi.ScopeNamespace && kind != contexts.Namespaces {
			return !r.Caller.MayList(p, r.Namespace())
		}
		return !r.Caller.MaySomewhere(p)
	})
	if len(wanted) == 1 && len(allowed) == 0 {
		return nil, model.ErrDenied
	}
	return allowed, nil
}
