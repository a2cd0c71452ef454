package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/drover/drover/model"
)

// portDemand is a port whose address, and number unless it is static, are still open.
type portDemand struct {
	model.Port
	shortage string
}

func portDemands(group *model.Group) []portDemand {
	var ports []portDemand
	for _, port := range group.Demand.Ports {
		shortage := dimensionDynamicPorts
		if port.Static {
			shortage = fmt.Sprintf("%s%s=%d", dimensionStaticPort, port.Label, port.Value)
		}
		ports = append(ports, portDemand{port, shortage})
	}
	return ports
}

// pickPorts returns the ports, or else the shortage. Without random, dynamic
// ports are the lowest that are free.
func (d *demand) pickPorts(h *host, random *rand.Rand) (picked []model.Port, shortage string) {
	if len(d.ports) == 0 {
		return nil, ""
	}
	picker := portPicker{host: h, random: random, taken: map[model.HostPort]bool{}, tried: map[string]int{}}
	for _, want := range d.ports {
		port, found := picker.pick(want.Port)
		if !found {
			return nil, want.shortage
		}
		picked = append(picked, port)
	}
	return picked, ""
}

// portPicker chooses the ports of one allocation.
type portPicker struct {
	host   *host
	random *rand.Rand
	taken  map[model.HostPort]bool
	// tried counts, by address, the lowest dynamic ports that are known not to be free.
	tried map[string]int
}

// pick takes the first address of the port's network on which there is room.
func (p *portPicker) pick(port model.Port) (model.Port, bool) {
	port.HostNetwork, _ = resolve(port.HostNetwork, p.host.Node)
	for _, address := range p.host.Addresses {
		if address.Network != port.HostNetwork {
			continue
		}
		port.HostIP = address.IP
		var found bool
		if port.Static {
			found = port.Shared || p.isFree(port.HostPort())
		} else {
			port.Value, found = p.pickNumber(address.IP)
		}
		if found {
			p.taken[port.HostPort()] = true
			return port, true
		}
	}
	return port, false
}

func (p *portPicker) pickNumber(ip string) (int, bool) {
	lowest, size, start := p.host.MinDynamicPort, p.host.MaxDynamicPort-p.host.MinDynamicPort+1, 0
	if p.random != nil && size > 0 {
		start = p.random.IntN(size)
	}
	for i := p.tried[ip]; i < size; i++ {
		if number := lowest + (start+i)%size; p.isFree(model.HostPort{IP: ip, Port: number}) {
			if p.random == nil {
				p.tried[ip] = i + 1
			}
			return number, true
		}
	}
	p.tried[ip] = size
	return 0, false
}

func (p *portPicker) isFree(port model.HostPort) bool {
	h := p.host
	if p.taken[port] || h.load.ports[port] > 0 || slices.Contains(h.ReservedPorts, port.Port) {
		return false
	}
	// One address can belong to several networks, and each may reserve ports on it.
	return !slices.ContainsFunc(h.Addresses, func(address model.NodeAddress) bool {
		return address.IP == port.IP && slices.Contains(address.ReservedPorts, port.Port)
	})
}
