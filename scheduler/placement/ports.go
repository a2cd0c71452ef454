package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/constraint"
)

// portMatcher is the tokenMatcher for host ports.
type portMatcher struct {
	ports []model.Port
	// shortages has the text for each of the ports.
	shortages []string
}

func newPortMatcher(ports []model.Port) *portMatcher {
	m := &portMatcher{ports: ports, shortages: make([]string, len(ports))}
	for i, port := range ports {
		m.shortages[i] = "network: dynamic port selection failed"
		if port.Static {
			m.shortages[i] = fmt.Sprintf("network: reserved port collision %s=%d", port.Label, port.Value)
		}
	}
	return m
}

func (m *portMatcher) shortage(h *host) string {
	picker := portPicker{host: h, taken: map[model.HostPort]bool{}, tried: map[string]int{}}
	for i, port := range m.ports {
		if _, found := picker.pick(port); !found {
			return m.shortages[i]
		}
	}
	return ""
}

func (m *portMatcher) assign(h *host, random *rand.Rand, resources *model.Resources) {
	picker := portPicker{host: h, random: random, taken: map[model.HostPort]bool{}, tried: map[string]int{}}
	var picked []model.Port
	for _, wanted := range m.ports {
		port, found := picker.pick(wanted)
		if !found {
			return
		}
		picked = append(picked, port)
	}
	resources.Ports = picked
}

// portPicker chooses the ports of one allocation.
type portPicker struct {
	host *host
	// Without random, dynamic ports are the lowest that are free.
	random *rand.Rand
	taken  map[model.HostPort]bool
	// tried counts, by address, how many of the lowest dynamic ports are known to be taken.
	// It keeps a group with many ports from scanning the range once for each.
	tried map[string]int
}

// pick takes the first address of the port's network on which there is room.
func (p *portPicker) pick(port model.Port) (model.Port, bool) {
	port.HostNetwork, _ = constraint.Resolve(port.HostNetwork, p.host.Node)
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
	if p.taken[port] || h.load.isTaken(port.Token()) || slices.Contains(h.ReservedPorts, port.Port) {
		return false
	}
	// One address can belong to several networks, and each may reserve ports on it.
	return !slices.ContainsFunc(h.Addresses, func(address model.NodeAddress) bool {
		return address.IP == port.IP && slices.Contains(address.ReservedPorts, port.Port)
	})
}
