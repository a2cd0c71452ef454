package lookup

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

// Any searches all kinds of object for that ID, or else for the only one with that
// prefix. It returns the kind and the whole ID.
func Any(c *cli.Call, prefix string) (contexts.Context, string, error) {
	found, _, err := c.Client.Search().PrefixSearch(prefix, contexts.All, c.Query(""))
	if err != nil {
		return "", "", cli.Failf("Error querying search with id: %w", err)
	}
	type match struct {
		kind contexts.Context
		id   string
	}
	var all, exact []match
	listing := ""
	for _, kind := range slices.Sorted(maps.Keys(found.Matches)) {
		var ids []string
		for _, id := range found.Matches[kind] {
			// The server drops the last digit of a UUID prefix of odd length.
			if !strings.HasPrefix(strings.ToLower(id), strings.ToLower(prefix)) {
				continue
			}
			ids, all = append(ids, format.Text(id)), append(all, match{kind, id})
			if id == prefix {
				exact = append(exact, match{kind, id})
			}
		}
		if len(ids) > 0 {
			listing += fmt.Sprintf("\n\n%s%s:\n%s", strings.ToUpper(string(kind[:1])), kind[1:], strings.Join(ids, ", "))
		}
	}
	switch {
	case len(exact) == 1:
		return exact[0].kind, exact[0].id, nil
	case len(all) == 1:
		return all[0].kind, all[0].id, nil
	case len(all) == 0:
		return "", "", cli.Failf("Unable to resolve ID: %q", prefix)
	default:
		return "", "", cli.Failf("Multiple matches found for id %q%s", prefix, listing)
	}
}
