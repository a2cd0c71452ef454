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
		if request.ReadOnly {
			continue
		}
		name := model.VolumeSource(request, s.volumes.index)
		for _, heldAs := range namesOfPath(node, name) {
			if reason := s.otherWriter(node, request, name, heldAs); reason != "" {
				return reason
			}
		}
	}
	return ""
}

// namesOfPath returns a volume's name, and those of the node's other volumes with the same directory.
func namesOfPath(node *model.Node, name string) []string {
	names, volume := []string{name}, node.HostVolumes[name]
	for otherName, other := range node.HostVolumes {
		if otherName != name && volume.SamePath(other) {
			names = append(names, otherName)
		}
	}
	slices.Sort(names[1:])
	return names
}

// otherWriter says who keeps the request from writing to a volume, by holding its directory under the name heldAs.
func (s *search) otherWriter(node *model.Node, request *api.VolumeRequest, name, heldAs string) string {
	wanted, taken := node.HostVolumes[name], node.HostVolumes[heldAs]
	if !wanted.ExcludesWriters(request) && !slices.ContainsFunc(taken.Capabilities, isSingleWriter) {
		return ""
	}
	for _, other := range slices.Concat(s.cluster.AllocsByNode(node.ID), s.hostVolumeUsers[node.ID]) {
		held := other.HostVolumeRequest(heldAs)
		if held == nil || held.ReadOnly || !other.HoldsResources() || slices.ContainsFunc(s.awaited, func(h *holder) bool { return h.ID == other.ID }) {
			continue
		}
		if !wanted.ExcludesWriters(request) && !taken.ExcludesWriters(held) {
			continue
		}
		const advice = "which has the same path; to share it, ask for single-node-multi-writer"
		reason := fmt.Sprintf("host volume %s has a single writer: allocation %s", name, model.ShortID(other.ID))
		switch {
		case heldAs == name:
			return fmt.Sprintf("%s of job %q", reason, other.JobID)
		case other.Namespace == s.filter.job.Namespace:
			return fmt.Sprintf("%s of job %q, through volume %s, %s", reason, other.JobID, heldAs, advice)
		}
		return fmt.Sprintf("%s of another namespace, through a volume %s", reason, advice)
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
