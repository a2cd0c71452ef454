package command

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("service", "Look at the services that jobs register with the nomad provider")

const noServices = "No service registrations found"

var _ = register[serviceList](&command{name: "service list", synopsis: "List services, each with the tags of all its registrations"})

type serviceList struct{ dataFlags }

func (o *serviceList) run(c *call, _ []string) error {
	list, _, err := c.client.Services().List(c.query(""))
	switch {
	case err != nil:
		return failf("Error listing service registrations: %w", err)
	case o.wanted():
		return o.print(c, list)
	case len(list) == 0:
		c.println(noServices)
	default:
		c.println(c.serviceTable(namedServices(list)))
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

func (c *call) serviceTable(services []namedService) string {
	table := format.NewTable("Service Name|Namespace|Tags")
	table.ShowIf(c.allNamespaces(), "Namespace")
	for _, service := range services {
		table.Row(service.ServiceName, service.namespace, tagsText(slices.Sorted(slices.Values(service.Tags))))
	}
	return table.String()
}

func tagsText(tags []string) string { return "[" + strings.Join(tags, ",") + "]" }

var _ = register[serviceInfo](&command{
	name:     "service info",
	args:     "<service>",
	synopsis: "Show where a service is registered",
	help:     "The start of a name will do, if only one service has it.",
})

type serviceInfo struct {
	data dataFlags
	page pageFlags
}

func (o *serviceInfo) flags(f *flagSet) {
	f.verbose()
	o.page.flags(f)
	o.data.flags(f)
}

func (o *serviceInfo) run(c *call, args []string) error {
	list, _, err := c.client.Services().List(c.query(""))
	if err != nil {
		return failf("Error listing service registrations: %w", err)
	}
	matches := slices.DeleteFunc(namedServices(list), func(s namedService) bool { return !strings.HasPrefix(s.ServiceName, args[0]) })
	if exact := slices.DeleteFunc(slices.Clone(matches), func(s namedService) bool { return s.ServiceName != args[0] }); len(exact) > 0 {
		matches = exact
	}
	switch {
	case len(matches) == 0:
		return failf("%s with prefix %q", noServices, args[0])
	case len(matches) > 1:
		return failf("Prefix matched multiple services\n\n%s", c.serviceTable(matches))
	}
	q := o.page.query(c)
	q.Namespace = matches[0].namespace
	found, meta, err := c.client.Services().Get(matches[0].ServiceName, q)
	switch {
	case err != nil:
		return failf("Error listing service registrations: %w", err)
	case o.data.wanted():
		return o.data.print(c, found)
	case len(found) == 0:
		c.println(noServices)
	default:
		c.printRegistrations(found)
	}
	o.page.printNextPage(c, meta)
	return nil
}

func (c *call) printRegistrations(found []*api.ServiceRegistration) {
	slices.SortStableFunc(found, func(a, b *api.ServiceRegistration) int { return cmp.Compare(a.JobID, b.JobID) })
	table := format.NewTable("Job ID|Address|Tags|Node ID|Alloc ID")
	for _, s := range found {
		address := s.Address
		if s.Port != 0 {
			address = net.JoinHostPort(s.Address, strconv.Itoa(s.Port))
		}
		if !c.verbose() {
			table.Row(s.JobID, address, tagsText(s.Tags), c.id(s.NodeID), c.id(s.AllocID))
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
		c.println(p.String() + "\n")
	}
	if !table.Empty() {
		c.println(table.String())
	}
}

var _ = register[serviceDelete](&command{
	name:     "service delete",
	args:     "<service> <registration>",
	synopsis: "Take one registration out of the catalog",
	help:     `"service info -verbose" shows the IDs. The registration comes back when its task restarts or its service changes.`,
})

type serviceDelete struct{}

func (*serviceDelete) flags(*flagSet) {}

func (*serviceDelete) run(c *call, args []string) error {
	if _, err := c.client.Services().Delete(args[0], args[1], c.write("")); err != nil {
		return failf("Error deleting service registration: %w", err)
	}
	c.println("Successfully deleted service registration")
	return nil
}

var _ = register[allocChecks](&command{
	name:     "alloc checks",
	args:     "<allocation>",
	synopsis: "Show the latest results of an allocation's service checks",
	help:     "These are the checks of the nomad provider. Consul has the results of its own.",
	complete: completeIDs(contexts.Allocs),
})

type allocChecks struct{ data dataFlags }

func (o *allocChecks) flags(f *flagSet) {
	f.verbose()
	o.data.flags(f)
}

func (o *allocChecks) run(c *call, args []string) error {
	alloc, err := c.findAlloc(args[0])
	if err != nil {
		return err
	}
	checks, err := c.client.Allocations().Checks(alloc.ID, c.query(alloc.Namespace))
	if err != nil {
		return failf("Error querying allocation checks: %w", err)
	} else if o.data.wanted() {
		return o.data.print(c, checks)
	}
	c.printf("Status of %d Nomad Service Checks", len(checks))
	for _, id := range slices.Sorted(maps.Keys(checks)) {
		check := checks[id]
		var p format.Pairs
		p.Add("ID", check.ID)
		p.Add("Name", check.Check)
		p.Add("Group", check.Group)
		p.Add("Task", cmp.Or(check.Task, "(group)"))
		p.Add("Service", check.Service)
		p.Add("Status", check.Status)
		if check.StatusCode != 0 {
			p.Add("StatusCode", check.StatusCode)
		}
		p.Add("Mode", check.Mode)
		p.Add("Timestamp", format.Time(time.Unix(check.Timestamp, 0)))
		p.Add("Output", strings.TrimSpace(check.Output))
		c.println("\n" + p.String())
	}
	return nil
}
