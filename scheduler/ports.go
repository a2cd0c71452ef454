package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/model"
)

// portDemand is a port whose address, and number unless it is static, are still open.
type portDemand struct {
	model.Port
	shortage string
}

// portDemands lists static ports first, so that no dynamic one takes their numbers.
func portDemands(group *api.TaskGroup) []portDemand {
	var static, dynamic []portDemand
	collect := func(networks []*api.NetworkResource, task string) {
		for _, network := range networks {
			for _, p := range network.ReservedPorts {
				port := model.Port{Label: p.Label, Value: p.Value, To: p.To, HostNetwork: p.HostNetwork, Task: task, Static: true, Shared: p.IgnoreCollision}
				static = append(static, portDemand{port, fmt.Sprintf("%s%s=%d", dimensionStaticPort, p.Label, p.Value)})
			}
			for _, p := range network.DynamicPorts {
				port := model.Port{Label: p.Label, To: p.To, HostNetwork: p.HostNetwork, Task: task}
				dynamic = append(dynamic, portDemand{port, dimensionDynamicPorts})
			}
		}
	}
	collect(group.Networks, "")
	for _, task := range group.Tasks {
		collect(task.Resources.Networks, task.Name)
	}
	return append(static, dynamic...)
}

// pickPorts returns the ports, or else the shortage. Without random, dynamic
// ports are the lowest that are free.
func (d *demand) pickPorts(h *host, random *rand.Rand) (picked []model.Port, shortage string) {
	for _, want := range d.ports {
		port, found := pickPort(h, want.Port, picked, random)
		if !found {
			return nil, want.shortage
		}
		picked = append(picked, port)
	}
	return picked, ""
}

// pickPort takes the first address of the port's network on which there is room.
func pickPort(h *host, port model.Port, picked []model.Port, random *rand.Rand) (model.Port, bool) {
	port.HostNetwork, _ = resolve(port.HostNetwork, h.Node)
	for _, address := range h.Addresses {
		if address.Network != port.HostNetwork {
			continue
		}
		port.HostIP = address.IP
		isFree := func(number int) bool { return portIsFree(h, model.HostPort{IP: address.IP, Port: number}, picked) }
		var found bool
		if port.Static {
			found = port.Shared || isFree(port.Value)
		} else {
			port.Value, found = pickNumber(h.MinDynamicPort, h.MaxDynamicPort, isFree, random)
		}
		if found {
			return port, true
		}
	}
	return port, false
}

func pickNumber(lowest, highest int, isFree func(int) bool, random *rand.Rand) (int, bool) {
	size, start := highest-lowest+1, 0
	if random != nil && size > 0 {
		start = random.IntN(size)
	}
	for i := range size {
		if number := lowest + (start+i)%size; isFree(number) {
			return number, true
		}
	}
	return 0, false
}

func portIsFree(h *host, port model.HostPort, picked []model.Port) bool {
	if h.load.ports[port] > 0 || slices.Contains(h.ReservedPorts, port.Port) {
		return false
	}
	// One address can belong to several networks, and each may reserve ports on it.
	for _, address := range h.Addresses {
		if address.IP == port.IP && slices.Contains(address.ReservedPorts, port.Port) {
			return false
		}
	}
	return !slices.ContainsFunc(picked, func(p model.Port) bool { return p.HostPort() == port })
}
