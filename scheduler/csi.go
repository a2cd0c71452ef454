package scheduler

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Storage is the part of a Cluster that holds CSI volumes.
type Storage interface {
	Alloc(id string) *model.Allocation
	CSIVolume(model.VolumeKey) *model.CSIVolume
	CSIPlugin(id string) *model.CSIPlugin
	CSIControllers(pluginID string) []*model.Node
	CSIControllerUnheard(pluginID string) bool
	CSIClaimsByVolume(model.VolumeKey) []*model.CSIClaim
	CSIClaimsByNode(nodeID string) []*model.CSIClaim
}

// reservations are the claims that the placements of a round will get.
type reservations struct {
	byVolume map[model.VolumeKey][]*model.CSIClaim
	byNode   map[string][]*model.CSIClaim
}

// volumeNeeds is what the CSI volumes of one new allocation mean for its placement.
type volumeNeeds struct {
	volumes []*model.CSIVolume
	// obstacle says why it can go nowhere.
	obstacle string
	// awaits are leaving, and have claims that exclude its own.
	awaits []*holder
	// index is the allocation's, if that decides which volumes it gets.
	index int
}

// volumeNeeds is told the allocations that the new one awaits in any case.
func (r *Round) volumeNeeds(job *model.Job, group *model.Group, index int, predecessors []*holder) (needs volumeNeeds) {
	if group.HasPerAllocVolume {
		needs.index = index
	}
	for _, name := range group.CSIVolumes {
		request := group.Volumes[name]
		id := model.VolumeSource(request, index)
		volume := r.cluster.CSIVolume(model.VolumeKey{Namespace: job.Namespace, ID: id})
		if volume == nil {
			return volumeNeeds{obstacle: "missing CSI Volume " + id}
		}
		if needs.obstacle = r.unusable(volume, request); needs.obstacle != "" {
			return needs
		}
		needs.volumes = append(needs.volumes, volume)
		for _, claim := range slices.Concat(r.cluster.CSIClaimsByVolume(volume.VolumeKey), r.reserved.byVolume[volume.VolumeKey]) {
			if !claim.Access().Excludes(model.AccessOf(request)) || holdsClaim(predecessors, claim) || holdsClaim(needs.awaits, claim) {
				continue
			}
			owner := r.cluster.Alloc(claim.AllocID)
			if owner == nil || r.wanted(owner) || !owner.HoldsResources() {
				return volumeNeeds{obstacle: heldBy(claim)}
			}
			needs.awaits = append(needs.awaits, r.holder(owner))
		}
	}
	return needs
}

func holdsClaim(holders []*holder, claim *model.CSIClaim) bool {
	return slices.ContainsFunc(holders, func(h *holder) bool { return h.ID == claim.AllocID })
}

func heldBy(claim *model.CSIClaim) string {
	if claim.Stage == model.ClaimAbandoned {
		return fmt.Sprintf("CSI volume %s is not yet unmounted on node %s for %s", claim.Volume.ID, model.ShortID(claim.NodeID), claim.Holder())
	}
	return fmt.Sprintf("CSI volume %s is held by %s", claim.Volume.ID, claim.Holder())
}

func (r *Round) unusable(volume *model.CSIVolume, request *api.VolumeRequest) string {
	if !slices.Contains(volume.Capabilities, model.UseOf(request)) {
		return fmt.Sprintf("CSI volume %s lacks the capability %s, %s", volume.ID, request.AccessMode, request.AttachmentMode)
	}
	id := volume.PluginID
	if r.cluster.CSIControllerUnheard(id) || r.cluster.CSIPlugin(id).Attaches() && len(r.cluster.CSIControllers(id)) == 0 {
		return fmt.Sprintf("CSI plugin %s has no healthy controller", id)
	}
	return ""
}

// unreachable says why the node cannot mount the volume, however few it has.
func unreachable(volume *model.CSIVolume, node *model.Node) string {
	switch task := node.CSI.NodePlugin(volume.PluginID); {
	case task == nil:
		return fmt.Sprintf("CSI plugin %s is missing from the node", volume.PluginID)
	case !task.Healthy || task.Node == nil:
		return fmt.Sprintf("CSI plugin %s is unhealthy on the node", volume.PluginID)
	case !volume.ReachableFrom(task.Node.AccessibleTopology):
		return fmt.Sprintf("the topology of CSI volume %s", volume.ID)
	}
	return ""
}

// outOfReach says why a node does not suit a group that runs on every node.
func (g *group) outOfReach(node *model.Node) string {
	for _, name := range g.spec.CSIVolumes {
		if volume := g.cluster.CSIVolume(model.VolumeKey{Namespace: g.job.Namespace, ID: g.spec.Volumes[name].Source}); volume != nil {
			if reason := unreachable(volume, node); reason != "" {
				return reason
			}
		}
	}
	return ""
}

// volumeObjection says why the allocation being placed cannot have its volumes on the node.
func (p *placer) volumeObjection(node *model.Node) string {
	if p.needs.obstacle != "" {
		return p.needs.obstacle
	}
	for _, volume := range p.needs.volumes {
		if reason := unreachable(volume, node); reason != "" {
			return reason
		}
		if limit := node.CSI.NodePlugin(volume.PluginID).Node.MaxVolumes; limit > 0 && int64(p.volumesOn(node, volume.PluginID)) > limit {
			return fmt.Sprintf("CSI plugin %s allows no more volumes on the node", volume.PluginID)
		}
	}
	return p.hostVolumeObjection(node)
}

// volumesOn counts the plugin's volumes that the node will have once the allocation starts there.
func (p *placer) volumesOn(node *model.Node, pluginID string) int {
	volumes := map[model.VolumeKey]bool{}
	for _, claim := range slices.Concat(p.cluster.CSIClaimsByNode(node.ID), p.reserved.byNode[node.ID]) {
		if claim.PluginID == pluginID && !holdsClaim(p.awaited, claim) {
			volumes[claim.Volume] = true
		}
	}
	for _, volume := range p.needs.volumes {
		if volume.PluginID == pluginID {
			volumes[volume.VolumeKey] = true
		}
	}
	return len(volumes)
}

// reserveClaims keeps later placements of the round from the allocation's volumes.
func (r *Round) reserveClaims(alloc *model.Allocation) {
	for _, name := range alloc.CSIVolumes() {
		if r.reserved.byVolume == nil {
			r.reserved = reservations{map[model.VolumeKey][]*model.CSIClaim{}, map[string][]*model.CSIClaim{}}
		}
		claim := model.NewCSIClaim(alloc, name, r.cluster.CSIVolume(alloc.VolumeKey(name)))
		r.reserved.byVolume[claim.Volume] = append(r.reserved.byVolume[claim.Volume], claim)
		r.reserved.byNode[claim.NodeID] = append(r.reserved.byNode[claim.NodeID], claim)
	}
}
