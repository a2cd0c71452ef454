package search

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/jobspec/credentials"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func searchFuzzily(r *httpapi.Request, in *api.FuzzySearchRequest) (any, error) {
	if len(in.Text) < minFuzzyLength {
		return nil, fmt.Errorf("fuzzy search query must be at least %d characters, got %d", minFuzzyLength, len(in.Text))
	}
	return search(r, in.Context, func(v *state.View, kind contexts.Context, results *searchResults[api.FuzzyMatch]) {
		names := fuzzySearch{text: strings.ToLower(in.Text), found: map[contexts.Context][]api.FuzzyMatch{}}
		if scan := kinds[kind].byName; scan != nil {
			scan(r, v, names)
		} else {
			matches := []api.FuzzyMatch{}
			for _, id := range kinds[kind].byPrefix(r, v, in.Text) {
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
					if kind == contexts.Images {
						value = credentials.HideInImage(value)
					}
					s.try(kind, value, job.Namespace, job.ID, *group.Name, task.Name)
				}
			}
		}
	}
}
