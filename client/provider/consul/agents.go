package consul

import (
	"context"
	"net"
	"strconv"

	consulapi "github.com/hashicorp/consul/api"
)

// The tags of an agent's ports.
const (
	TagHTTP = "http"
	TagRPC  = "rpc"
	TagSerf = "serf"
)

// maxDatacenters bounds the search for servers. Consul lists the nearest first.
const maxDatacenters = 8

// LabelAgent marks a service as a port of one of Drover's agents.
func LabelAgent(service *consulapi.AgentServiceRegistration, region string) {
	Label(service)
	service.Meta[metaRegion] = region
}

// FindServers returns the addresses of one port of the region's servers. It
// leaves out whatever Drover did not register, and so upstream's servers.
func (a *Agent) FindServers(ctx context.Context, service, tag, region string) (addresses []string, err error) {
	var datacenters []string
	if err := a.get(ctx, "/v1/catalog/datacenters", &datacenters); err != nil {
		return nil, err
	}
	for _, datacenter := range datacenters[:min(len(datacenters), maxDatacenters)] {
		var found []*consulapi.CatalogService
		err = a.call(ctx, "", func(q *consulapi.QueryOptions) (err error) {
			q.Datacenter, q.AllowStale = datacenter, true
			found, _, err = a.api.Catalog().Service(service, tag, q)
			return err
		})
		for _, server := range found {
			if server.ServiceMeta[metaRegion] == region {
				addresses = append(addresses, net.JoinHostPort(server.ServiceAddress, strconv.Itoa(server.ServicePort)))
			}
		}
	}
	if len(addresses) > 0 {
		return addresses, nil
	}
	return nil, err
}
