package control

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// VolumeView is the state that decisions about CSI volumes read.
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

// VolumeCallKind is an operation that the leader asks of a CSI plugin.
type VolumeCallKind string

// The kinds of call.
const (
	Attach  VolumeCallKind = "attach"
	Detach  VolumeCallKind = "detach"
	Unmount VolumeCallKind = "unmount"
	Expand  VolumeCallKind = "expand"
)

// VolumeCall is one call that is due. Its value stays the same until the call
// has succeeded, so it can be a map key.
type VolumeCall struct {
	Kind   VolumeCallKind
	Volume model.VolumeKey
	NodeID string
	// Claim is set for Unmount, and Attachment, a CreateIndex, for Attach and Detach.
	Claim      model.ClaimKey
	Attachment uint64
}

// DueVolumeCalls returns the calls that are due and have a healthy plugin to go
// to. The others are returned once their plugin is back.
func DueVolumeCalls(view VolumeView) (calls []VolumeCall) {
	for _, claim := range view.AbandonedCSIClaims() {
		if runsNodePlugin(view.Node(claim.NodeID), claim.PluginID) {
			calls = append(calls, VolumeCall{Kind: Unmount, Volume: claim.Volume, NodeID: claim.NodeID, Claim: claim.ClaimKey})
		}
	}
	for _, attachment := range view.DueCSIAttachments() {
		call := VolumeCall{Kind: Attach, Volume: attachment.Volume, NodeID: attachment.NodeID, Attachment: attachment.CreateIndex}
		if attachment.Stage == model.Detaching {
			call.Kind = Detach
		}
		if len(view.CSIControllers(attachment.PluginID)) > 0 && (call.Kind == Attach || !ReturnedWithMount(view, attachment)) {
			calls = append(calls, call)
		}
	}
	for _, volume := range view.ExpandingCSIVolumes() {
		if len(NodesToExpand(view, volume)) > 0 {
			calls = append(calls, VolumeCall{Kind: Expand, Volume: volume.VolumeKey})
		}
	}
	return calls
}

func runsNodePlugin(node *model.Node, pluginID string) bool {
	if node == nil || !node.Ready() || node.Unswapped {
		return false
	}
	task := node.CSI.NodePlugin(pluginID)
	return task != nil && task.Healthy
}

// ReturnedWithMount reports whether a node that was down has returned before its
// detach, and has yet to end the lost allocation that used the volume.
func ReturnedWithMount(view VolumeView, attachment *model.CSIAttachment) bool {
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
		if alloc := view.Alloc(claim.AllocID); alloc != nil && alloc.ClientStatus() == api.AllocClientStatusRunning && runsNodePlugin(view.Node(claim.NodeID), claim.PluginID) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// DetachesAhead returns the attachments that a stopping controller should stay to
// detach, and the longest that one of their allocations may take to stop. An
// attachment counts only if all its allocations are stopping, and none counts if
// another controller will keep running.
func DetachesAhead(view VolumeView, pluginID, controllerAllocID string) (due []*model.CSIAttachment, timeout time.Duration) {
	for _, node := range view.CSIControllers(pluginID) {
		for _, task := range node.CSI.Plugins {
			if task.PluginID != pluginID || !task.IsController() || !task.Healthy || task.AllocID == controllerAllocID {
				continue
			}
			if alloc := view.Alloc(task.AllocID); alloc != nil && !isStopping(alloc) && !node.DrainCovers(alloc) {
				return nil, 0
			}
		}
	}
	for _, attachment := range view.CSIAttachmentsByPlugin(pluginID) {
		longest, allStopping := time.Duration(0), true
		for _, claim := range view.CSIMounts(attachment.Volume, attachment.NodeID) {
			alloc := view.Alloc(claim.AllocID)
			if allStopping = claim.Stage == model.ClaimTaken && alloc != nil && alloc.ID != controllerAllocID && isStopping(alloc); !allStopping {
				break
			}
			longest = max(longest, longestStop(alloc))
		}
		if allStopping {
			due, timeout = append(due, attachment), max(timeout, longest)
		}
	}
	return due, timeout
}

func isStopping(alloc *model.Allocation) bool {
	return !alloc.Wanted() || alloc.Transition.Migrate || alloc.Released()
}

// longestStop adds up the tasks' delays and timeouts, since leaders, other tasks
// and sidecars stop one after another.
func longestStop(alloc *model.Allocation) time.Duration {
	group := alloc.Group()
	total := group.ShutdownDelay
	for _, task := range group.Tasks {
		total += task.ShutdownDelay + task.KillTimeout
	}
	return total
}
