package nodes

import (
	"maps"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// withAdoptedVolumes completes the dynamic host volumes that the node has from upstream's client.
func withAdoptedVolumes(view *state.View, facts model.NodeFacts) model.NodeFacts {
	facts.HostVolumes = maps.Clone(facts.HostVolumes)
	for name, offered := range facts.HostVolumes {
		if !offered.Adopted() {
			continue
		}
		if volume := view.DynamicVolume(offered.ID); volume != nil && volume.NodeID == facts.ID {
			offered.Namespace = volume.Namespace
			for _, capability := range volume.RequestedCapabilities {
				offered.Capabilities = append(offered.Capabilities, *capability)
			}
			facts.HostVolumes[name] = offered
		}
	}
	return facts
}
