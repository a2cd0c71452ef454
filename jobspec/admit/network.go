package admit

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`network`: `mode` (`host`, `bridge`, `none`, `cni/NAME`), `dns`, `hostname`, `cni`", fields: "TaskGroup.Networks Resources.Networks NetworkResource.Mode Hostname DNS CNI DNSConfig.Servers Searches Options CNIConfig.Args"},
	{verdict: honoured, name: "`port`: `static`, `to`, `host_network`, `ignore_collision`", fields: "NetworkResource.ReservedPorts DynamicPorts Port.Label Value To HostNetwork IgnoreCollision"},
	{verdict: ignored, name: "`network`: `device`, `cidr`, `ip`", fields: "NetworkResource.Device CIDR IP", note: "the node chooses the address; see `port.host_network`"},
	{verdict: ignored, name: "`network.mbits`, `resources.iops`", fields: "NetworkResource.MBits Resources.IOPS", note: retired},
})

var _ = checksGroups(func(p place, _ *api.Job, group *api.TaskGroup) {
	for i, network := range group.Networks {
		if i == 0 {
			checkSharedNetwork(p.in("network"), model.NetworkMode(group), network)
		} else {
			checkPortsOnly(p.inNth("network", i), model.NetworkMode(group), network)
		}
	}
	for _, task := range group.Tasks {
		for _, network := range task.Resources.Networks {
			checkPortsOnly(p.inTask(task).in("resources.network"), model.NetworkMode(group), network)
		}
	}
})

func checkSharedNetwork(p place, mode string, network *api.NetworkResource) {
	switch name := network.Hostname; {
	case name == "":
	case mode == model.HostMode:
		p.warn("hostname", "has no effect in mode host")
	case !strings.Contains(name, "${") && !regexp.MustCompile(`^[\w.-]{1,253}$`).MatchString(name):
		p.refuse("hostname", "%s is not a valid DNS name", quote(name))
	}
	if mode == "cni/" {
		p.refuse("mode", "needs the name of a CNI network after cni/")
	}
	if mode != model.HostMode && slices.ContainsFunc(network.ReservedPorts, func(port api.Port) bool { return port.IgnoreCollision }) {
		p.refuse("port.ignore_collision", "needs mode host, since a mapped port can lead to one allocation only")
	}
	if network.CNI == nil {
		return
	}
	if mode == model.HostMode || mode == "none" {
		p.warn("cni", "has no effect in mode %s", mode)
	}
	for _, key := range slices.Sorted(maps.Keys(network.CNI.Args)) {
		if strings.ContainsAny(key, ";=") || strings.Contains(network.CNI.Args[key], ";") {
			p.refuse("cni.args", "%s must have no semicolon in its name or value, and no equals sign in its name", quote(key))
		}
	}
}

// checkPortsOnly checks a network block other than the group's first, which alone shapes the network.
func checkPortsOnly(p place, mode string, network *api.NetworkResource) {
	if network.Mode != "" && network.Mode != mode || network.DNS != nil || network.Hostname != "" || network.CNI != nil {
		p.warn("", "can only add ports: mode, dns, hostname and cni are taken from the group's first network block")
	}
}
