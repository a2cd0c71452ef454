package admit

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/model"
)

func checkNetworkModes(at diag.Scope, _ *api.Job, group *api.TaskGroup) {
	for i, network := range group.Networks {
		if i == 0 {
			checkSharedNetwork(at.In("network"), model.NetworkMode(group), network)
		} else {
			checkPortsOnly(at.InNth("network", i), model.NetworkMode(group), network)
		}
	}
	for _, task := range group.Tasks {
		for _, network := range task.Resources.Networks {
			checkPortsOnly(at.InTask(task).In("resources.network"), model.NetworkMode(group), network)
		}
	}
}

func checkSharedNetwork(at diag.Scope, mode string, network *api.NetworkResource) {
	switch name := network.Hostname; {
	case name == "":
	case mode == model.HostMode:
		at.Warn("hostname", "has no effect in mode host")
	case !strings.Contains(name, "${") && !regexp.MustCompile(`^[\w.-]{1,253}$`).MatchString(name):
		at.Refuse("hostname", "%s is not a valid DNS name", diag.Quote(name))
	}
	if mode == "cni/" {
		at.Refuse("mode", "needs the name of a CNI network after cni/")
	}
	if mode != model.HostMode && slices.ContainsFunc(network.ReservedPorts, func(port api.Port) bool { return port.IgnoreCollision }) {
		at.Refuse("port.ignore_collision", "needs mode host, since a mapped port can lead to one allocation only")
	}
	if network.CNI == nil {
		return
	}
	if mode == model.HostMode || mode == "none" {
		at.Warn("cni", "has no effect in mode %s", mode)
	}
	for _, key := range slices.Sorted(maps.Keys(network.CNI.Args)) {
		if strings.ContainsAny(key, ";=") || strings.Contains(network.CNI.Args[key], ";") {
			at.Refuse("cni.args", "%s must have no semicolon in its name or value, and no equals sign in its name", diag.Quote(key))
		}
	}
}

// checkPortsOnly checks a network block other than the group's first. Only the first sets the mode, DNS and host name.
func checkPortsOnly(at diag.Scope, mode string, network *api.NetworkResource) {
	if network.Mode != "" && network.Mode != mode || network.DNS != nil || network.Hostname != "" || network.CNI != nil {
		at.Warn("", "can only add ports: mode, dns, hostname and cni are taken from the group's first network block")
	}
}

func isCNIMode(mode string) bool { return strings.HasPrefix(mode, "cni/") }
