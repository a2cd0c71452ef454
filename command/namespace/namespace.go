package namespace

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
)

func namespaceKind(c *cli.Call) lookup.NamedKind[*api.Namespace] {
	return lookup.NamedKind[*api.Namespace]{
		Noun:     "namespace",
		List:     c.Client.Namespaces().List,
		Describe: func(n *api.Namespace) (string, string) { return n.Name, n.Description },
	}
}

var namespaceListCommand = &cli.Command{
	Name:     "namespace list",
	Synopsis: "List namespaces",
	New:      func() cli.Runner { return new(namespaceList) },
}

type namespaceList struct{ cli.DataFlags }

func (o *namespaceList) Run(c *cli.Call, _ []string) error {
	list, _, err := c.Client.Namespaces().List(c.Query(""))
	switch {
	case err != nil:
		return cli.Failf("Error retrieving namespaces: %w", err)
	case o.Wanted():
		return o.Print(c, list)
	case len(list) == 0:
		c.Println("No namespaces found")
	default:
		c.Println(namespaceKind(c).Table(c, list))
	}
	return nil
}

var namespaceInspectCommand = &cli.Command{
	Name:     "namespace inspect",
	Args:     "<namespace>",
	Synopsis: `Print a namespace as JSON that "namespace apply" reads`,
	Complete: cli.CompleteIDs(contexts.Namespaces),
	New:      func() cli.Runner { return new(namespaceInspect) },
}

type namespaceInspect struct{ cli.DataFlags }

func (o *namespaceInspect) Run(c *cli.Call, args []string) error {
	namespace, err := namespaceKind(c).Find(c, args[0])
	if err != nil {
		return err
	}
	return o.Print(c, namespace)
}

var namespaceStatusCommand = &cli.Command{
	Name:     "namespace status",
	Args:     "<namespace>",
	Synopsis: "Show a namespace and what it allows",
	Complete: cli.CompleteIDs(contexts.Namespaces),
	New:      func() cli.Runner { return new(namespaceStatus) },
}

type namespaceStatus struct{ cli.DataFlags }

func (o *namespaceStatus) Run(c *cli.Call, args []string) error {
	namespace, err := namespaceKind(c).Find(c, args[0])
	if err != nil {
		return err
	}
	if o.Wanted() {
		return o.Print(c, namespace)
	}
	can := ptr.Deref(namespace.Capabilities)
	var p format.Pairs
	p.Add("Name", namespace.Name)
	p.Add("Description", namespace.Description)
	p.Add("Quota", namespace.Quota)
	p.Add("Enabled Drivers", cmp.Or(strings.Join(can.EnabledTaskDrivers, ","), "*"))
	p.Add("Disabled Drivers", strings.Join(can.DisabledTaskDrivers, ","))
	p.Add("Enabled Network Modes", cmp.Or(strings.Join(can.EnabledNetworkModes, ","), "*"))
	p.Add("Disabled Network Modes", strings.Join(can.DisabledNetworkModes, ","))
	c.Println(p.String())
	if len(namespace.Meta) > 0 {
		c.Section("Metadata", format.PairsOf(namespace.Meta).String())
	}
	return nil
}

var namespaceDeleteCommand = &cli.Command{
	Name:     "namespace delete",
	Args:     "<namespace>",
	Synopsis: "Delete a namespace whose jobs have all ended",
	Complete: cli.CompleteIDs(contexts.Namespaces),
	New:      func() cli.Runner { return new(namespaceDelete) },
}

type namespaceDelete struct{}

func (*namespaceDelete) Flags(*cli.FlagSet) {}

func (*namespaceDelete) Run(c *cli.Call, args []string) error {
	if _, err := c.Client.Namespaces().Delete(url.PathEscape(args[0]), c.Write("")); err != nil {
		return cli.Failf("Error deleting namespace: %w", err)
	}
	c.Printf("Successfully deleted namespace %q!", args[0])
	return nil
}
