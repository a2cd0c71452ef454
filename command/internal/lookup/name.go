package lookup

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

// A NamedKind tells how to find objects of one kind by name.
type NamedKind[T any] struct {
	Noun     string
	List     func(*api.QueryOptions) ([]T, *api.QueryMeta, error)
	Describe func(T) (name, description string)
}

// Find returns the object of that name, or else the only one with that prefix.
func (k NamedKind[T]) Find(c *cli.Call, prefix string) (match T, err error) {
	q := c.Query("")
	q.Prefix = prefix
	matches, _, err := k.List(q)
	if err != nil {
		return match, cli.Failf("Error retrieving %s: %w", k.Noun, err)
	}
	for _, m := range matches {
		if name, _ := k.Describe(m); name == prefix || len(matches) == 1 {
			return m, nil
		}
	}
	if len(matches) == 0 {
		return match, cli.Failf("No %s with prefix %q found", k.Noun, prefix)
	}
	return match, cli.Failf("Prefix matched multiple %ss\n\n%s", k.Noun, k.Table(c, matches))
}

// Table lists the names and descriptions of objects, sorted by name.
func (k NamedKind[T]) Table(_ *cli.Call, objects []T) string {
	table := format.NewTable("Name|Description")
	for _, object := range slices.SortedFunc(slices.Values(objects), k.compare) {
		table.Row(k.Describe(object))
	}
	return table.String()
}

func (k NamedKind[T]) compare(a, b T) int {
	first, _ := k.Describe(a)
	second, _ := k.Describe(b)
	return strings.Compare(first, second)
}
