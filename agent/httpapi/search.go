package httpapi

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

const (
	maxPrefixMatches = 20
	maxFuzzyMatches  = 100
	minFuzzyLength   = 2
)

// A prefixSearch returns the IDs with a prefix: at most one more than the limit.
type prefixSearch func(r *request, v *state.View, prefix string) []string

// prefixSearches is nil for the kinds of object that Drover has none of.
var prefixSearches = map[contexts.Context]prefixSearch{
	contexts.Jobs: func(r *request, v *state.View, prefix string) []string {
		return firstIDs(v.JobsByPrefix(r.namespace(), prefix), func(j *model.Job) (string, bool) { return j.ID, r.covers(j.Namespace) })
	},
	contexts.Allocs: func(r *request, v *state.View, prefix string) []string {
		return firstIDs(v.AllocsByPrefix(prefix), func(a *model.Allocation) (string, bool) { return a.ID, r.covers(a.Namespace) })
	},
	contexts.Evals: func(r *request, v *state.View, prefix string) []string {
		return firstIDs(v.EvalsByPrefix(prefix), func(e *model.Evaluation) (string, bool) { return e.ID, r.covers(e.Namespace) })
	},
	contexts.Deployments: func(r *request, v *state.View, prefix string) []string {
		return firstIDs(v.DeploymentsByPrefix(prefix), func(d *model.Deployment) (string, bool) { return d.ID, r.covers(d.Namespace) })
	},
	contexts.Nodes: func(_ *request, v *state.View, prefix string) []string {
		return firstIDs(v.NodesByPrefix(prefix), func(n *model.Node) (string, bool) { return n.ID, true })
	},
	contexts.NodePools: func(r *request, v *state.View, prefix string) []string {
		return firstIDs(slices.Values(r.visiblePools(v, prefix)), func(p *api.NodePool) (string, bool) { return p.Name, true })
	},
	contexts.Namespaces: func(r *request, v *state.View, prefix string) []string {
		return firstIDs(slices.Values(r.visibleNamespaces(v, prefix)), func(n *api.Namespace) (string, bool) { return n.Name, true })
	},
	contexts.ScalingPolicies: func(r *request, v *state.View, prefix string) []string {
		return firstIDs(slices.Values(scalingPolicies(v, r.namespace())), func(p *api.ScalingPolicy) (string, bool) {
			return p.ID, r.covers(p.Namespace) && strings.HasPrefix(p.ID, prefix)
		})
	},
	contexts.Plugins: nil, contexts.Volumes: nil, contexts.HostVolumes: nil, contexts.Variables: nil,
}

// nameSearches offer the names of a kind of object to a fuzzy search.
var nameSearches = map[contexts.Context]nameSearch{}

// A nameSearch calls try with each object's name, and what else it takes to find it.
type nameSearch func(r *request, v *state.View, try func(name string, scope ...string))

// addSearch makes a kind of object searchable, from the file that serves it.
// Without names, a fuzzy search goes by prefix too.
func addSearch(kind contexts.Context, byPrefix prefixSearch, names nameSearch) struct{} {
	prefixSearches[kind], nameSearches[kind] = byPrefix, names
	return struct{}{}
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

func searchedContexts(wanted contexts.Context) ([]contexts.Context, error) {
	all := slices.Sorted(maps.Keys(prefixSearches))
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
	queryMeta
}

func (s *searchResults[T]) set(kind contexts.Context, matches []T, limit int) {
	s.Matches[kind], s.Truncations[kind] = matches[:min(len(matches), limit)], len(matches) > limit
}

// search answers with what find puts into the results for each wanted context.
func search[T any](r *request, wanted contexts.Context, find func(*state.View, contexts.Context, *searchResults[T])) (any, error) {
	kinds, err := searchedContexts(wanted)
	if err != nil {
		return nil, err
	}
	return reading(func(_ *request, v *state.View) (any, error) {
		kinds, err := r.searchable(kinds)
		if err != nil {
			return nil, err
		}
		results := &searchResults[T]{Matches: map[contexts.Context][]T{}, Truncations: map[contexts.Context]bool{}}
		for _, kind := range kinds {
			r.shows, results.Truncations[kind] = searchPermission(kind), false
			find(v, kind, results)
		}
		results.queryMeta = r.meta(v.Index())
		return results, nil
	})(r)
}

func (r *request) idsByPrefix(v *state.View, kind contexts.Context, prefix string) []string {
	if find := prefixSearches[kind]; find != nil {
		return find(r, v, prefix)
	}
	return nil
}

func searchByPrefix(r *request, in *api.SearchRequest) (any, error) {
	return search(r, in.Context, func(v *state.View, kind contexts.Context, results *searchResults[string]) {
		results.set(kind, r.idsByPrefix(v, kind, in.Prefix), maxPrefixMatches)
	})
}

func searchFuzzily(r *request, in *api.FuzzySearchRequest) (any, error) {
	if len(in.Text) < minFuzzyLength {
		return nil, fmt.Errorf("fuzzy search query must be at least %d characters, got %d", minFuzzyLength, len(in.Text))
	}
	return search(r, in.Context, func(v *state.View, kind contexts.Context, results *searchResults[api.FuzzyMatch]) {
		names := fuzzySearch{text: strings.ToLower(in.Text), found: map[contexts.Context][]api.FuzzyMatch{}}
		if !names.scan(r, v, kind) {
			matches := []api.FuzzyMatch{}
			for _, id := range r.idsByPrefix(v, kind, in.Text) {
				matches = append(matches, api.FuzzyMatch{ID: id})
			}
			results.set(kind, matches, maxPrefixMatches)
		}
		for part, matches := range names.found {
			slices.SortStableFunc(matches, names.compare)
			results.set(part, matches, maxFuzzyMatches)
		}
	})
}

// fuzzySearch collects the names that contain a text, whatever their case.
type fuzzySearch struct {
	text  string
	found map[contexts.Context][]api.FuzzyMatch
}

func (s fuzzySearch) offset(name string) int { return strings.Index(strings.ToLower(name), s.text) }

func (s fuzzySearch) try(kind contexts.Context, name string, scope ...string) {
	if s.offset(name) >= 0 {
		s.found[kind] = append(s.found[kind], api.FuzzyMatch{ID: name, Scope: scope})
	}
}

// compare puts earlier matches first, and then shorter names.
func (s fuzzySearch) compare(a, b api.FuzzyMatch) int {
	return cmp.Or(cmp.Compare(s.offset(a.ID), s.offset(b.ID)), cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
}

// scan reports whether objects of this kind have names.
func (s fuzzySearch) scan(r *request, v *state.View, kind contexts.Context) bool {
	switch kind {
	case contexts.Jobs:
		for _, job := range r.coveredJobs(v, "") {
			s.scanJob(job)
		}
	case contexts.Allocs:
		for alloc := range v.AllocsByPrefix("") {
			if r.covers(alloc.Namespace) {
				s.try(kind, alloc.Name(), alloc.Namespace, alloc.ID)
			}
		}
	case contexts.Nodes:
		for node := range v.NodesByPrefix("") {
			s.try(kind, node.Name, node.ID)
		}
	case contexts.NodePools:
		for _, pool := range r.visiblePools(v, "") {
			s.try(kind, pool.Name, pool.Name)
		}
	case contexts.Namespaces:
		for _, namespace := range r.visibleNamespaces(v, "") {
			s.try(kind, namespace.Name)
		}
	default:
		names := nameSearches[kind]
		if names == nil {
			return false
		}
		names(r, v, func(name string, scope ...string) { s.try(kind, name, scope...) })
	}
	return true
}

func (s fuzzySearch) scanJob(job *model.Job) {
	s.try(contexts.Jobs, *job.Spec.Name, job.Namespace, job.ID)
	for _, group := range job.Spec.TaskGroups {
		s.try(contexts.Groups, *group.Name, job.Namespace, job.ID)
		for _, service := range group.Services {
			s.try(contexts.Services, service.Name, job.Namespace, job.ID, *group.Name)
		}
		for _, task := range group.Tasks {
			for _, service := range task.Services {
				s.try(contexts.Services, service.Name, job.Namespace, job.ID, *group.Name, task.Name)
			}
			s.try(contexts.Tasks, task.Name, job.Namespace, job.ID, *group.Name)
			for key, kind := range map[string]contexts.Context{"command": contexts.Commands, "image": contexts.Images, "class": contexts.Classes} {
				if value, ok := task.Config[key].(string); ok {
					s.try(kind, value, job.Namespace, job.ID, *group.Name, task.Name)
				}
			}
		}
	}
}
