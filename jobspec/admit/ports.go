package admit

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
)

type hostPort struct {
	network string
	number  int
}

// checkNetworks checks a group's networks together with those of its tasks, since they share a host.
func checkNetworks(at diag.Scope, group *api.TaskGroup) {
	groupLabels, holders := seen[string]{}, map[hostPort]string{}
	for _, network := range group.Networks {
		checkNetwork(at.In("network"), network, groupLabels, holders)
	}
	for _, task := range group.Tasks {
		if len(task.Resources.Networks) == 0 {
			continue
		}
		at := at.InTask(task).In("resources.network")
		at.Warn("", "is deprecated; move it to the group")
		// Two tasks may use one label, since each sees only its own.
		labels := maps.Clone(groupLabels)
		for _, network := range task.Resources.Networks {
			checkNetwork(at, network, labels, holders)
		}
	}
}

func checkNetwork(at diag.Scope, network *api.NetworkResource, labels seen[string], holders map[hostPort]string) {
	if network.Mode != "" && !isCNIMode(network.Mode) {
		at.OneOf("mode", network.Mode, "host", "bridge", "none", "cni/NAME")
	}
	for _, port := range slices.Concat(network.ReservedPorts, network.DynamicPorts) {
		at := inPort(at, port)
		if port.Label == "" || strings.Contains(port.Label, "=") {
			at.Refuse("", `needs a label without "=", because the label becomes part of environment variable names`)
		} else if labels.again(port.Label) {
			at.Refuse("", "is defined more than once")
		}
		at.MaxBytes("label", port.Label, maxPortLabelBytes)
		at.MaxBytes("host_network", port.HostNetwork, maxPortLabelBytes)
		at.Between("to", port.To, -1, math.MaxUint16)
	}
	for _, port := range network.ReservedPorts {
		at := inPort(at, port)
		at.Between("static", port.Value, 1, math.MaxUint16)
		key := hostPort{port.HostNetwork, port.Value}
		if holder, taken := holders[key]; !taken {
			holders[key] = port.Label
		} else if !port.IgnoreCollision {
			at.Refuse("static", "%d is already taken by port %s", port.Value, diag.Quote(holder))
		}
	}
	for _, port := range network.DynamicPorts {
		if port.Value != 0 {
			inPort(at, port).Warn("static", "has no effect in DynamicPorts; list the port in ReservedPorts")
		}
	}
}

func inPort(at diag.Scope, port api.Port) diag.Scope { return at.In("port " + diag.Quote(port.Label)) }
