package service

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

const noServices = "No service registrations found"

var serviceListCommand = &cli.Command{
	Name:     "service list",
	Synopsis: "List services, each with the tags of all its registrations",
	New:      func() cli.Runner { return new(serviceList) },
}

type serviceList struct{ cli.DataFlags }

func (o *serviceList) Run(c *cli.Call, _ []string) error {
	list, _, err := c.Client.Services().List(c.Query(""))
	switch {
	case err != nil:
		return cli.Failf("Error listing service registrations: %w", err)
	case o.Wanted():
		return o.Print(c, list)
	case len(list) == 0:
		c.Println(noServices)
	default:
		c.Println(serviceTable(c, namedServices(list)))
	}
	return nil
}

type namedService struct {
	namespace string
	*api.ServiceRegistrationStub
}

func namedServices(list []*api.ServiceRegistrationListStub) (all []namedService) {
	for _, space := range list {
		for _, service := range space.Services {
			all = append(all, namedService{space.Namespace, service})
		}
	}
	slices.SortFunc(all, func(a, b namedService) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.ServiceName, b.ServiceName))
	})
	return all
}

func serviceTable(c *cli.Call, services []namedService) string {
	table := format.NewTable("Service Name|Namespace|Tags")
	table.ShowIf(c.AllNamespaces(), "Namespace")
	for _, service := range services {
		table.Row(service.ServiceName, service.namespace, tagsText(slices.Sorted(slices.Values(service.Tags))))
	}
	return table.String()
}

func tagsText(tags []string) string { return "[" + strings.Join(tags, ",") + "]" }

var serviceInfoCommand = &cli.Command{
	Name:     "service info",
	Args:     "<service>",
	Synopsis: "Show where a service is registered",
	Help:     "The start of a name will do, if only one service has it.",
	New:      func() cli.Runner { return new(serviceInfo) },
}

type serviceInfo struct {
	data cli.DataFlags
	page cli.PageFlags
}

func (o *serviceInfo) Flags(f *cli.FlagSet) {
	f.Verbose()
	o.page.Flags(f)
	o.data.Flags(f)
}

func (o *serviceInfo) Run(c *cli.Call, args []string) error {
	list, _, err := c.Client.Services().List(c.Query(""))
	if err != nil {
		return cli.Failf("Error listing service registrations: %w", err)
	}
	matches := slices.DeleteFunc(namedServices(list), func(s namedService) bool { return !strings.HasPrefix(s.ServiceName, args[0]) })
	if exact := slices.DeleteFunc(slices.Clone(matches), func(s namedService) bool { return s.ServiceName != args[0] }); len(exact) > 0 {
		matches = exact
	}
	switch {
	case len(matches) == 0:
		return cli.Failf("%s with prefix %q", noServices, args[0])
	case len(matches) > 1:
		return cli.Failf("Prefix matched multiple services\n\n%s", serviceTable(c, matches))
	}
	q := o.page.Query(c)
	q.Namespace = matches[0].namespace
	found, meta, err := c.Client.Services().Get(matches[0].ServiceName, q)
	switch {
	case err != nil:
		return cli.Failf("Error listing service registrations: %w", err)
	case o.data.Wanted():
		return o.data.Print(c, found)
	case len(found) == 0:
		c.Println(noServices)
	default:
		printRegistrations(c, found)
	}
	o.page.PrintNextPage(c, meta)
	return nil
}

func printRegistrations(c *cli.Call, found []*api.ServiceRegistration) {
	slices.SortStableFunc(found, func(a, b *api.ServiceRegistration) int { return cmp.Compare(a.JobID, b.JobID) })
	table := format.NewTable("Job ID|Address|Tags|Node ID|Alloc ID")
	for _, s := range found {
		address := s.Address
		if s.Port != 0 {
			address = net.JoinHostPort(s.Address, strconv.Itoa(s.Port))
		}
		if !c.Verbose() {
			table.Row(s.JobID, address, tagsText(s.Tags), c.ID(s.NodeID), c.ID(s.AllocID))
			continue
		}
		var p format.Pairs
		p.Add("ID", s.ID)
		p.Add("Service Name", s.ServiceName)
		p.Add("Namespace", s.Namespace)
		p.Add("Job ID", s.JobID)
		p.Add("Alloc ID", s.AllocID)
		p.Add("Node ID", s.NodeID)
		p.Add("Datacenter", s.Datacenter)
		p.Add("Address", address)
		p.Add("Tags", tagsText(s.Tags))
		c.Println(p.String() + "\n")
	}
	if !table.Empty() {
		c.Println(table.String())
	}
}

var serviceDeleteCommand = &cli.Command{
	Name:     "service delete",
	Args:     "<service> <registration>",
	Synopsis: "Take one registration out of the catalog",
	Help:     `"service info -verbose" shows the IDs. The registration comes back when its task restarts or its service changes.`,
	New:      func() cli.Runner { return new(serviceDelete) },
}

type serviceDelete struct{}

func (*serviceDelete) Flags(*cli.FlagSet) {}

func (*serviceDelete) Run(c *cli.Call, args []string) error {
	if _, err := c.Client.Services().Delete(args[0], args[1], c.Write("")); err != nil {
		return cli.Failf("Error deleting service registration: %w", err)
	}
	c.Println("Successfully deleted service registration")
	return nil
}
