package admit

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

type hostPort struct {
	network string
	number  int
}

// checkNetworks checks a group's networks together with those of its tasks, since they share a host.
func checkNetworks(p place, group *api.TaskGroup) {
	groupLabels, holders := seen[string]{}, map[hostPort]string{}
	for _, network := range group.Networks {
		checkNetwork(p.in("network"), network, groupLabels, holders)
	}
	for _, task := range group.Tasks {
		if len(task.Resources.Networks) == 0 {
			continue
		}
		p := p.inTask(task).in("resources.network")
		p.warn("", "is deprecated; move it to the group")
		// Two tasks may use one label, since each sees only its own.
		labels := maps.Clone(groupLabels)
		for _, network := range task.Resources.Networks {
			checkNetwork(p, network, labels, holders)
		}
	}
}

func checkNetwork(p place, network *api.NetworkResource, labels seen[string], holders map[hostPort]string) {
	if network.Mode != "" && !isCNIMode(network.Mode) {
		p.oneOf("mode", network.Mode, "host", "bridge", "none", "cni/NAME")
	}
	for _, port := range slices.Concat(network.ReservedPorts, network.DynamicPorts) {
		p := p.inPort(port)
		if port.Label == "" || strings.Contains(port.Label, "=") {
			p.refuse("", `needs a label without "=", because the label becomes part of environment variable names`)
		} else if labels.again(port.Label) {
			p.refuse("", "is defined more than once")
		}
		p.short("label", port.Label, maxPortLabelBytes)
		p.short("host_network", port.HostNetwork, maxPortLabelBytes)
		p.between("to", port.To, -1, math.MaxUint16)
	}
	for _, port := range network.ReservedPorts {
		p := p.inPort(port)
		p.between("static", port.Value, 1, math.MaxUint16)
		key := hostPort{port.HostNetwork, port.Value}
		if holder, taken := holders[key]; !taken {
			holders[key] = port.Label
		} else if !port.IgnoreCollision {
			p.refuse("static", "%d is already taken by port %s", port.Value, quote(holder))
		}
	}
	for _, port := range network.DynamicPorts {
		if port.Value != 0 {
			p.inPort(port).warn("static", "has no effect in DynamicPorts; list the port in ReservedPorts")
		}
	}
}

func (p place) inPort(port api.Port) place { return p.in("port " + quote(port.Label)) }
