package placement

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
	CSITwins(*model.CSIVolume) []*model.CSIVolume
	CSIPlugin(id string) *model.CSIPlugin
	CSIControllers(pluginID string) []*model.Node
	CSIControllerUnheard(pluginID string) bool
	NoCSIController(pluginID string) string
	CSIClaimsByVolume(model.VolumeKey) []*model.CSIClaim
	CSIClaimsByNode(nodeID string) []*model.CSIClaim
}

// plannedClaims are the claims that planned allocations will get once their plans are committed.
type plannedClaims struct {
	byVolume map[model.VolumeKey][]*model.CSIClaim
	byNode   map[string][]*model.CSIClaim
}

// volumeNeeds is what the CSI volumes of one new allocation mean for its placement.
type volumeNeeds struct {
	csi []*model.CSIVolume
	// unavailable says why no node can give it one of its volumes.
	unavailable string
	// awaits are unwanted allocations whose claims exclude its own.
	awaits []*holder
	// index is the allocation's index if the group has a per_alloc volume, and else 0.
	index int
}

func (n volumeNeeds) sameVolumes(other volumeNeeds) bool {
	return n.unavailable == other.unavailable && n.index == other.index && slices.Equal(n.csi, other.csi)
}

// volumeNeeds ignores the claims of the predecessors, which the new allocation awaits anyway.
func (inv *Inventory) volumeNeeds(namespace string, group *model.Group, index int, predecessors []*holder) (needs volumeNeeds) {
	if group.HasPerAllocVolume {
		needs.index = index
	}
	for _, name := range group.CSIVolumes {
		request := group.Volumes[name]
		id := model.VolumeSource(request, index)
		volume := inv.cluster.CSIVolume(model.VolumeKey{Namespace: namespace, ID: id})
		if volume == nil {
			return volumeNeeds{unavailable: "missing CSI Volume " + id}
		}
		if needs.unavailable = inv.unusable(volume, request); needs.unavailable != "" {
			return needs
		}
		needs.csi = append(needs.csi, volume)
		for _, claim := range inv.claimsOnStorage(volume) {
			if !claim.Access().Excludes(model.AccessOf(request)) || holdsClaim(predecessors, claim) || holdsClaim(needs.awaits, claim) {
				continue
			}
			owner := inv.cluster.Alloc(claim.AllocID)
			if owner == nil || inv.Wanted(owner) || !owner.HoldsResources() {
				return volumeNeeds{unavailable: heldBy(volume.VolumeKey, claim)}
			}
			needs.awaits = append(needs.awaits, inv.holder(owner))
		}
	}
	return needs
}

// claimsOnStorage includes planned claims, and those made through another volume with the same external ID.
func (inv *Inventory) claimsOnStorage(volume *model.CSIVolume) (claims []*model.CSIClaim) {
	for _, each := range append([]*model.CSIVolume{volume}, inv.cluster.CSITwins(volume)...) {
		claims = slices.Concat(claims, inv.cluster.CSIClaimsByVolume(each.VolumeKey), inv.claims.byVolume[each.VolumeKey])
	}
	return claims
}

func holdsClaim(holders []*holder, claim *model.CSIClaim) bool {
	return slices.ContainsFunc(holders, func(h *holder) bool { return h.ID == claim.AllocID })
}

func heldBy(volume model.VolumeKey, claim *model.CSIClaim) string {
	if claim.Stage == model.ClaimAbandoned {
		return fmt.Sprintf("CSI volume %s is not yet unmounted on node %s for %s", volume.ID, model.ShortID(claim.NodeID), claim.HolderSeenFrom(volume))
	}
	reason := fmt.Sprintf("CSI volume %s is held by %s", volume.ID, claim.HolderSeenFrom(volume))
	if claim.Volume != volume {
		reason += "; to share it, both need a multi-node access_mode"
	}
	return reason
}

// unusable says why the volume cannot serve the request on any node, or is empty.
func (inv *Inventory) unusable(volume *model.CSIVolume, request *api.VolumeRequest) string {
	if !slices.Contains(volume.Capabilities, model.UseOf(request)) {
		return fmt.Sprintf("CSI volume %s lacks the capability %s, %s", volume.ID, request.AccessMode, request.AttachmentMode)
	}
	id := volume.PluginID
	if inv.cluster.CSIControllerUnheard(id) || inv.cluster.CSIPlugin(id).Attaches() && len(inv.cluster.CSIControllers(id)) == 0 {
		return fmt.Sprintf("CSI plugin %s %s", id, inv.cluster.NoCSIController(id))
	}
	return ""
}

// unreachable says why the node cannot mount the volume at all, or is empty.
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

// UnreachableVolume says why the node cannot mount one of the group's CSI volumes,
// or is empty. A job that runs on every node skips such nodes rather than wait for them.
func (f *Filter) UnreachableVolume(node *model.Node) string {
	for _, label := range f.group.CSIVolumes {
		if volume := f.inventory.cluster.CSIVolume(model.VolumeKey{Namespace: f.job.Namespace, ID: f.group.Volumes[label].Source}); volume != nil {
			if reason := unreachable(volume, node); reason != "" {
				return reason
			}
		}
	}
	return ""
}

// volumeRejection says why the allocation being placed cannot have its volumes on the node.
func (s *search) volumeRejection(node *model.Node) string {
	if s.volumes.unavailable != "" {
		return s.volumes.unavailable
	}
	for _, volume := range s.volumes.csi {
		if reason := unreachable(volume, node); reason != "" {
			return reason
		}
		if limit := node.CSI.NodePlugin(volume.PluginID).Node.MaxVolumes; limit > 0 && int64(s.volumesOn(node, volume.PluginID)) > limit {
			return fmt.Sprintf("CSI plugin %s allows no more volumes on the node", volume.PluginID)
		}
	}
	return s.hostVolumeRejection(node)
}

// volumesOn counts the plugin's volumes that the node will have once the allocation starts there.
func (s *search) volumesOn(node *model.Node, pluginID string) int {
	volumes := map[model.VolumeKey]bool{}
	for _, claim := range slices.Concat(s.cluster.CSIClaimsByNode(node.ID), s.claims.byNode[node.ID]) {
		if claim.PluginID == pluginID && !holdsClaim(s.awaited, claim) {
			volumes[claim.Volume] = true
		}
	}
	for _, volume := range s.volumes.csi {
		if volume.PluginID == pluginID {
			volumes[volume.VolumeKey] = true
		}
	}
	return len(volumes)
}

// reserveClaims makes later placements respect the allocation's CSI claims.
func (inv *Inventory) reserveClaims(alloc *model.Allocation) {
	for _, name := range alloc.CSIVolumes() {
		if inv.claims.byVolume == nil {
			inv.claims = plannedClaims{map[model.VolumeKey][]*model.CSIClaim{}, map[string][]*model.CSIClaim{}}
		}
		claim := model.NewCSIClaim(alloc, name, inv.cluster.CSIVolume(alloc.VolumeKey(name)))
		inv.claims.byVolume[claim.Volume] = append(inv.claims.byVolume[claim.Volume], claim)
		inv.claims.byNode[claim.NodeID] = append(inv.claims.byNode[claim.NodeID], claim)
	}
}
