package model

import "github.com/hashicorp/nomad/api"

// HostMode is the network mode in which tasks use the host's network as it is.
const HostMode = "host"

// NetworkMode is "host", "bridge", "none" or "cni/NAME".
func NetworkMode(group *api.TaskGroup) string {
	if len(group.Networks) == 0 || deref(group.Networks[0]).Mode == "" {
		return HostMode
	}
	return group.Networks[0].Mode
}
