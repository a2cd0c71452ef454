package command

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("namespace", "Manage namespaces, which keep groups of jobs apart")

// A namedKind tells how to find objects of one kind by name.
type namedKind[T any] struct {
	noun     string
	list     func(*api.QueryOptions) ([]T, *api.QueryMeta, error)
	describe func(T) (name, description string)
}

// find returns the object of that name, or else the only one with that prefix.
func (k namedKind[T]) find(c *call, prefix string) (match T, err error) {
	q := c.query("")
	q.Prefix = prefix
	matches, _, err := k.list(q)
	if err != nil {
		return match, failf("Error retrieving %s: %w", k.noun, err)
	}
	for _, m := range matches {
		if name, _ := k.describe(m); name == prefix || len(matches) == 1 {
			return m, nil
		}
	}
	if len(matches) == 0 {
		return match, failf("No %s with prefix %q found", k.noun, prefix)
	}
	return match, failf("Prefix matched multiple %ss\n\n%s", k.noun, k.table(matches))
}

func (k namedKind[T]) table(objects []T) string {
	table := format.NewTable("Name|Description")
	for _, object := range slices.SortedFunc(slices.Values(objects), k.compare) {
		table.Row(k.describe(object))
	}
	return table.String()
}

func (k namedKind[T]) compare(a, b T) int {
	first, _ := k.describe(a)
	second, _ := k.describe(b)
	return strings.Compare(first, second)
}

func (c *call) namespaces() namedKind[*api.Namespace] {
	return namedKind[*api.Namespace]{
		noun:     "namespace",
		list:     c.client.Namespaces().List,
		describe: func(n *api.Namespace) (string, string) { return n.Name, n.Description },
	}
}

var _ = register[namespaceList](&command{name: "namespace list", synopsis: "List namespaces"})

type namespaceList struct{ dataFlags }

func (o *namespaceList) run(c *call, _ []string) error {
	list, _, err := c.client.Namespaces().List(c.query(""))
	switch {
	case err != nil:
		return failf("Error retrieving namespaces: %w", err)
	case o.wanted():
		return o.print(c, list)
	case len(list) == 0:
		c.println("No namespaces found")
	default:
		c.println(c.namespaces().table(list))
	}
	return nil
}

var _ = register[namespaceInspect](&command{
	name:     "namespace inspect",
	args:     "<namespace>",
	synopsis: `Print a namespace as JSON that "namespace apply" reads`,
	complete: completeIDs(contexts.Namespaces),
})

type namespaceInspect struct{ dataFlags }

func (o *namespaceInspect) run(c *call, args []string) error {
	namespace, err := c.namespaces().find(c, args[0])
	if err != nil {
		return err
	}
	return o.print(c, namespace)
}

var _ = register[namespaceStatus](&command{
	name:     "namespace status",
	args:     "<namespace>",
	synopsis: "Show a namespace and what it allows",
	complete: completeIDs(contexts.Namespaces),
})

type namespaceStatus struct{ dataFlags }

func (o *namespaceStatus) run(c *call, args []string) error {
	namespace, err := c.namespaces().find(c, args[0])
	if err != nil {
		return err
	}
	if o.wanted() {
		return o.print(c, namespace)
	}
	can := deref(namespace.Capabilities)
	var p format.Pairs
	p.Add("Name", namespace.Name)
	p.Add("Description", namespace.Description)
	p.Add("Quota", namespace.Quota)
	p.Add("Enabled Drivers", cmp.Or(strings.Join(can.EnabledTaskDrivers, ","), "*"))
	p.Add("Disabled Drivers", strings.Join(can.DisabledTaskDrivers, ","))
	p.Add("Enabled Network Modes", cmp.Or(strings.Join(can.EnabledNetworkModes, ","), "*"))
	p.Add("Disabled Network Modes", strings.Join(can.DisabledNetworkModes, ","))
	c.println(p.String())
	if len(namespace.Meta) > 0 {
		c.section("Metadata", metaText(namespace.Meta))
	}
	return nil
}

var _ = register[namespaceDelete](&command{
	name:     "namespace delete",
	args:     "<namespace>",
	synopsis: "Delete a namespace whose jobs have all ended",
	complete: completeIDs(contexts.Namespaces),
})

type namespaceDelete struct{}

func (*namespaceDelete) flags(*flagSet) {}

func (*namespaceDelete) run(c *call, args []string) error {
	if _, err := c.client.Namespaces().Delete(url.PathEscape(args[0]), c.write("")); err != nil {
		return failf("Error deleting namespace: %w", err)
	}
	c.printf("Successfully deleted namespace %q!", args[0])
	return nil
}
