// Package search serves prefix and fuzzy search across all kinds of object.
package search

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
)

// Routes returns the package's rows of the route table.
func Routes() []httpapi.Route {
	return []httpapi.Route{
		httpapi.Put("search", httpapi.LeaderOrStale, perm.PerResult, httpapi.WithBody(searchByPrefix)),
		httpapi.Put("search/fuzzy", httpapi.LeaderOrStale, perm.PerResult, httpapi.WithBody(searchFuzzily)),
	}
}
