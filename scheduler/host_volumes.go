package scheduler

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const missingHostVolumes = "missing compatible host volumes"

// Satisfies reports whether a node meets constraints that do not count allocations.
func Satisfies(node *model.Node, constraints []*api.Constraint) bool {
	f := &filter{matcher: newMatcher()}
	for _, c := range constraints {
		f.require(c, wholeJob)
	}
	return f.brokenConstraint(node) == ""
}

func (f *filter) hasHostVolume(node *model.Node, request *api.VolumeRequest, index int) bool {
	volume, offered := node.HostVolumes[model.VolumeSource(request, index)]
	return offered && volume.Serves(f.job.Namespace, request)
}

// hostVolumeObjection covers what depends on the allocation, or on others: the filter has done the rest.
func (p *placer) hostVolumeObjection(node *model.Node) string {
	for _, request := range p.filter.hostVolumes {
		if !p.filter.hasHostVolume(node, request, p.needs.index) {
			return missingHostVolumes
		}
		name := model.VolumeSource(request, p.needs.index)
		volume := node.HostVolumes[name]
		if request.ReadOnly || !slices.ContainsFunc(volume.Capabilities, isSingleWriter) {
			continue
		}
		for _, other := range slices.Concat(p.cluster.AllocsByNode(node.ID), p.hostVolumeUsers[node.ID]) {
			held := other.HostVolumeRequest(name)
			if held == nil || held.ReadOnly || !other.HoldsResources() || slices.ContainsFunc(p.awaited, func(h *holder) bool { return h.ID == other.ID }) {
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

// reserveHostVolumes shows an allocation's host volumes to later placements of the round.
func (r *Round) reserveHostVolumes(alloc *model.Allocation) {
	if len(alloc.Group().HostVolumes) == 0 {
		return
	}
	if r.hostVolumeUsers == nil {
		r.hostVolumeUsers = map[string][]*model.Allocation{}
	}
	r.hostVolumeUsers[alloc.NodeID] = append(r.hostVolumeUsers[alloc.NodeID], alloc)
}
