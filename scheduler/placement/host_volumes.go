package placement

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const missingHostVolumes = "missing compatible host volumes"

func (f *Filter) hasHostVolume(node *model.Node, request *api.VolumeRequest, index int) bool {
	volume, offered := node.HostVolumes[model.VolumeSource(request, index)]
	return offered && volume.Serves(f.job.Namespace, request)
}

// hostVolumeRejection checks what the filter cannot: per_alloc volumes, and other writers.
func (s *search) hostVolumeRejection(node *model.Node) string {
	for _, request := range s.group.HostVolumes {
		if !s.filter.hasHostVolume(node, request, s.volumes.index) {
			return missingHostVolumes
		}
		name := model.VolumeSource(request, s.volumes.index)
		volume := node.HostVolumes[name]
		if request.ReadOnly || !slices.ContainsFunc(volume.Capabilities, isSingleWriter) {
			continue
		}
		for _, other := range slices.Concat(s.cluster.AllocsByNode(node.ID), s.hostVolumeUsers[node.ID]) {
			held := other.HostVolumeRequest(name)
			if held == nil || held.ReadOnly || !other.HoldsResources() || slices.ContainsFunc(s.awaited, func(h *holder) bool { return h.ID == other.ID }) {
				continue
			}
			if volume.ExcludesWriters(request) || volume.ExcludesWriters(held) {
				return fmt.Sprintf("host volume %s has a single writer: allocation %s of job %q", name, model.ShortID(other.ID), other.JobID)
			}
		}
	}
	return ""
}

func isSingleWriter(c api.HostVolumeCapability) bool {
	return c.AccessMode == api.HostVolumeAccessModeSingleNodeSingleWriter
}

// reserveHostVolumes makes later placements see the allocation as a user of its host volumes.
func (inv *Inventory) reserveHostVolumes(alloc *model.Allocation) {
	if len(alloc.Group().HostVolumes) == 0 {
		return
	}
	if inv.hostVolumeUsers == nil {
		inv.hostVolumeUsers = map[string][]*model.Allocation{}
	}
	inv.hostVolumeUsers[alloc.NodeID] = append(inv.hostVolumeUsers[alloc.NodeID], alloc)
}
