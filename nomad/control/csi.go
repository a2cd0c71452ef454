package control

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// VolumeView is what the deciders about CSI volumes read.
type VolumeView interface {
	Node(id string) *model.Node
	Alloc(id string) *model.Allocation
	AllocsByNode(nodeID string) []*model.Allocation
	CSIControllers(pluginID string) []*model.Node
	CSIMounts(volume model.VolumeKey, nodeID string) []*model.CSIClaim
	CSIClaimsByVolume(model.VolumeKey) []*model.CSIClaim
	CSIAttachmentsByPlugin(id string) []*model.CSIAttachment
	DueCSIAttachments() []*model.CSIAttachment
	AbandonedCSIClaims() []*model.CSIClaim
	ExpandingCSIVolumes() []*model.CSIVolume
}

// ChoreKind is a call that the leader owes a plugin.
type ChoreKind string

// The kinds of chore.
const (
	Attach  ChoreKind = "attach"
	Detach  ChoreKind = "detach"
	Unmount ChoreKind = "unmount"
	Expand  ChoreKind = "expand"
)

// Chore is one call that is due. It is equal to itself until it is done.
type Chore struct {
	Kind   ChoreKind
	Volume model.VolumeKey
	NodeID string
	// Claim is set for Unmount, and Attachment, a CreateIndex, for Attach and Detach.
	Claim      model.ClaimKey
	Attachment uint64
}

// VolumeChores returns the calls that are due and have a plugin to go to. One
// whose plugin is missing stays due, and is returned when that is back.
func VolumeChores(view VolumeView) (chores []Chore) {
	for _, claim := range view.AbandonedCSIClaims() {
		if mountsVolumes(view.Node(claim.NodeID), claim.PluginID) {
			chores = append(chores, Chore{Kind: Unmount, Volume: claim.Volume, NodeID: claim.NodeID, Claim: claim.ClaimKey})
		}
	}
	for _, attachment := range view.DueCSIAttachments() {
		chore := Chore{Kind: Attach, Volume: attachment.Volume, NodeID: attachment.NodeID, Attachment: attachment.CreateIndex}
		if attachment.Stage == model.Detaching {
			chore.Kind = Detach
		}
		if len(view.CSIControllers(attachment.PluginID)) > 0 && (chore.Kind == Attach || !isBackWithMount(view, attachment)) {
			chores = append(chores, chore)
		}
	}
	for _, volume := range view.ExpandingCSIVolumes() {
		if len(NodesToExpand(view, volume)) > 0 {
			chores = append(chores, Chore{Kind: Expand, Volume: volume.VolumeKey})
		}
	}
	return chores
}

func mountsVolumes(node *model.Node, pluginID string) bool {
	if node == nil || !node.Ready() {
		return false
	}
	task := node.CSI.NodePlugin(pluginID)
	return task != nil && task.Healthy
}

// isBackWithMount reports whether a node that was down has returned before its
// detach, and has yet to end the lost allocation that used the volume.
func isBackWithMount(view VolumeView, attachment *model.CSIAttachment) bool {
	node := view.Node(attachment.NodeID)
	return node != nil && node.Ready() && slices.ContainsFunc(view.AllocsByNode(node.ID), func(alloc *model.Allocation) bool {
		return alloc.Lost && alloc.MayRun() && slices.ContainsFunc(alloc.CSIVolumes(), func(name string) bool {
			return alloc.VolumeKey(name) == attachment.Volume
		})
	})
}

// NodesToExpand returns a claim for each node that has the volume mounted for writing.
func NodesToExpand(view VolumeView, volume *model.CSIVolume) (claims []*model.CSIClaim) {
	for _, claim := range view.CSIClaimsByVolume(volume.VolumeKey) {
		if claim.Stage != model.ClaimTaken || claim.ReadOnly || slices.ContainsFunc(claims, func(c *model.CSIClaim) bool { return c.NodeID == claim.NodeID }) {
			continue
		}
		if alloc := view.Alloc(claim.AllocID); alloc != nil && alloc.ClientStatus() == api.AllocClientStatusRunning && mountsVolumes(view.Node(claim.NodeID), claim.PluginID) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// DetachesAhead returns the attachments that a controller should see off before it
// stops, and the longest stop sequence among their allocations. Allocations that
// are meant to stay hold no controller back.
func DetachesAhead(view VolumeView, pluginID, controllerAllocID string) (due []*model.CSIAttachment, patience time.Duration) {
	for _, node := range view.CSIControllers(pluginID) {
		for _, task := range node.CSI.Plugins {
			if task.PluginID != pluginID || !task.IsController() || !task.Healthy || task.AllocID == controllerAllocID {
				continue
			}
			if alloc := view.Alloc(task.AllocID); alloc != nil && !isLeaving(alloc) && !node.DrainCovers(alloc) {
				return nil, 0
			}
		}
	}
	for _, attachment := range view.CSIAttachmentsByPlugin(pluginID) {
		longest, allLeaving := time.Duration(0), true
		for _, claim := range view.CSIMounts(attachment.Volume, attachment.NodeID) {
			alloc := view.Alloc(claim.AllocID)
			if allLeaving = claim.Stage == model.ClaimTaken && alloc != nil && alloc.ID != controllerAllocID && isLeaving(alloc); !allLeaving {
				break
			}
			longest = max(longest, stopSequenceOf(alloc))
		}
		if allLeaving {
			due, patience = append(due, attachment), max(patience, longest)
		}
	}
	return due, patience
}

func isLeaving(alloc *model.Allocation) bool {
	return !alloc.Wanted() || alloc.Transition.Migrate || alloc.Released()
}

// stopSequenceOf adds the tasks up, since leaders and sidecars stop in turn.
func stopSequenceOf(alloc *model.Allocation) time.Duration {
	group := alloc.Group()
	total := group.ShutdownDelay
	for _, task := range group.Tasks {
		total += task.ShutdownDelay + task.KillTimeout
	}
	return total
}
