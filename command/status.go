package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = register[status](&command{
	name:     "status",
	args:     "[<identifier>]",
	synopsis: "Show the state of whatever has an ID",
	help:     "The identifier is the ID, or its start, of a job, allocation, evaluation, deployment or node. Without one, jobs are listed.",
	complete: completeIDs(contexts.All),
})

type status struct{}

func (*status) flags(f *flagSet) {
	f.verbose()
	f.ui()
}

func (*status) run(c *call, args []string) error {
	if len(args) == 0 {
		return c.delegate("job status")
	}
	kind, id, err := c.search(args[0])
	if err != nil {
		return err
	}
	if kind == contexts.Deployments {
		d, _, err := c.client.Deployments().Info(id, c.query(""))
		if err != nil {
			return failf("Error retrieving deployment: %w", err)
		}
		c.println(c.deploymentText(d))
		return nil
	}
	name, known := map[contexts.Context]string{
		contexts.Jobs:       "job status",
		contexts.Allocs:     "alloc status",
		contexts.Evals:      "eval status",
		contexts.Nodes:      "node status",
		contexts.Namespaces: "namespace status",
		contexts.NodePools:  "node pool info",
		contexts.Plugins:    "plugin status",
		contexts.Volumes:    "volume status",
	}[kind]
	if !known {
		return failf("Unable to show %q, which is among the %s", id, kind)
	}
	return c.delegate(name, id)
}

// search returns the one object that has the ID, or else the one that starts with it.
func (c *call) search(prefix string) (contexts.Context, string, error) {
	found, _, err := c.client.Search().PrefixSearch(prefix, contexts.All, c.query(""))
	if err != nil {
		return "", "", failf("Error querying search with id: %w", err)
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
		return "", "", failf("Unable to resolve ID: %q", prefix)
	default:
		return "", "", failf("Multiple matches found for id %q%s", prefix, listing)
	}
}

// delegate runs another command with its default flags, and this call's -verbose.
func (c *call) delegate(name string, args ...string) error {
	i := slices.IndexFunc(commands, func(cmd *command) bool { return cmd.name == name })
	if i < 0 {
		return missingError(name)
	}
	r := commands[i].newRunner()
	r.flags(newFlagSet())
	return r.run(c, args)
}
