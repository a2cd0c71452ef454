package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

var csiAttachments = &table.Table[model.CSIAttachment]{
	Name:     "csi_attachments",
	Key:      func(a *model.CSIAttachment) string { return volumeKey(a.Volume) + key(a.NodeID) },
	Modified: func(a *model.CSIAttachment) uint64 { return a.ModifyIndex },
	Indexes: map[string]func(*model.CSIAttachment) []string{
		byPlugin:  func(a *model.CSIAttachment) []string { return []string{key(a.PluginID)} },
		byNode:    func(a *model.CSIAttachment) []string { return []string{key(a.NodeID)} },
		byRootKey: func(a *model.CSIAttachment) []string { return rootKeyIndex(a.Sealed, len(a.PublishContext) > 0) },
		byStatus: func(a *model.CSIAttachment) []string {
			return keyIf(a.Stage == model.Attaching || a.Stage == model.Detaching, statusDue)
		},
	},
}

// CSIAttachment returns a volume's attachment to one node.
func (v *View) CSIAttachment(k model.VolumeKey, nodeID string) *model.CSIAttachment {
	return csiAttachments.Get(v.txn, volumeKey(k)+key(nodeID))
}

// CSIAttachments returns a volume's attachments, by node.
func (v *View) CSIAttachments(k model.VolumeKey) []*model.CSIAttachment {
	return slices.Collect(csiAttachments.Scan(v.txn, primary, volumeKey(k)))
}

// CSIAttachmentsByPlugin returns the attachments of all of a plugin's volumes.
func (v *View) CSIAttachmentsByPlugin(id string) []*model.CSIAttachment {
	return slices.Collect(csiAttachments.Scan(v.txn, byPlugin, key(id)))
}

// CSIAttachmentsByNode returns the attachments of all volumes to a node.
func (v *View) CSIAttachmentsByNode(id string) []*model.CSIAttachment {
	return slices.Collect(csiAttachments.Scan(v.txn, byNode, key(id)))
}

// DueCSIAttachments returns the attachments that need a controller's call.
func (v *View) DueCSIAttachments() []*model.CSIAttachment {
	return slices.Collect(csiAttachments.Scan(v.txn, byStatus, key(statusDue)))
}

// AttachmentWait completes "Waiting for ..." about an attachment that is due.
func (v *View) AttachmentWait(a *model.CSIAttachment) string { return v.attachmentWait(a, a.Volume.ID) }

// attachmentWait calls the storage by the name under which the one who waits knows it.
func (v *View) attachmentWait(a *model.CSIAttachment, volumeID string) string {
	verb := "attached to"
	if a.Stage == model.Detaching {
		verb = "detached from"
	}
	wait := fmt.Sprintf("volume %q to be %s node %s", volumeID, verb, model.ShortID(a.NodeID))
	switch {
	case len(v.CSIControllers(a.PluginID)) == 0:
		return fmt.Sprintf("%s (CSI plugin %q %s)", wait, a.PluginID, v.NoCSIController(a.PluginID))
	case a.Trouble != "":
		return fmt.Sprintf("%s (%s)", wait, a.Trouble)
	}
	return wait
}

// externalNodeID is the storage provider's name for a node, or "" unless the plugin is healthy there.
func (v *View) externalNodeID(pluginID, nodeID string) string {
	if node := v.Node(nodeID); node != nil {
		if task := node.CSI.NodePlugin(pluginID); task != nil && task.Healthy && task.Node != nil {
			return cmp.Or(task.Node.ID, nodeID)
		}
	}
	return ""
}

func (w *write) putAttachment(attachment *model.CSIAttachment) {
	attachment.ModifyIndex = w.index
	csiAttachments.Put(w.txn, attachment)
}

// recordInheritedAttachments is for a plugin that had no controller at the takeover,
// so that nothing then showed that the volumes which upstream mounted are attached.
func recordInheritedAttachments(w *write, pluginID string, node *model.Node) {
	task := node.CSI.NodePlugin(pluginID)
	if task == nil || task.Node == nil {
		return
	}
	for _, claim := range w.CSIClaimsByNode(node.ID) {
		if claim.PluginID == pluginID && claim.MayBeMounted() && w.CSIAttachment(claim.Volume, node.ID) == nil {
			w.putAttachment(&model.CSIAttachment{
				Volume: claim.Volume, NodeID: node.ID, PluginID: pluginID, ExternalNodeID: cmp.Or(task.Node.ID, node.ID),
				Capability: claim.Capability, ReadOnly: claim.ReadOnly, Stage: model.Attached, ContextUnknown: true, CreateIndex: w.index,
			})
		}
	}
}

func recordCSIAttachment(w *write, cmd *model.RecordCSIAttachment) error {
	stored := w.CSIAttachment(cmd.Volume, cmd.NodeID)
	if stored == nil || stored.CreateIndex != cmd.CreateIndex || stored.Stage != cmd.Stage {
		return nil
	}
	if err := requireSealedByActiveKey(w, cmd.Sealed); err != nil {
		return err
	}
	attachment := edit(stored)
	attachment.Trouble = cmd.Trouble
	switch {
	case cmd.Trouble == "" && cmd.Stage == model.Detaching:
		csiAttachments.Delete(w.txn, stored)
		w.capacityGrew()
		return nil
	case cmd.Trouble == "":
		attachment.Stage, attachment.Confirmed, attachment.PublishContext, attachment.Sealed = model.Attached, true, cmd.PublishContext, cmd.Sealed
	case cmd.Final && cmd.Stage == model.Attaching:
		attachment.Stage, attachment.Refused = model.AttachRefused, true
	}
	w.putAttachment(attachment)
	return nil
}

func detachCSIVolume(w *write, cmd *model.DetachCSIVolume) error {
	volume := w.CSIVolume(cmd.Volume)
	if volume == nil {
		return ErrNoVolume(cmd.Volume)
	}
	if mounts := w.CSIMounts(cmd.Volume, cmd.NodeID); len(mounts) > 0 {
		return model.Conflict.Errorf("volume %q may be mounted on node %s for %s", volume.ID, model.ShortID(cmd.NodeID), mounts[0].Holder())
	}
	attachment := w.CSIAttachment(cmd.Volume, cmd.NodeID)
	if attachment == nil {
		external := w.externalNodeID(volume.PluginID, cmd.NodeID)
		switch {
		case w.Node(cmd.NodeID) == nil:
			return errNodeNotFound
		case !w.CSIPlugin(volume.PluginID).Attaches():
			return nil
		case external == "":
			return model.Conflict.Errorf("volume %q is not known to be attached to node %s, and plugin %q does not run there to name the node", volume.ID, model.ShortID(cmd.NodeID), volume.PluginID)
		}
		attachment = &model.CSIAttachment{Volume: cmd.Volume, NodeID: cmd.NodeID, PluginID: volume.PluginID, ExternalNodeID: external, CreateIndex: w.index}
	}
	attachment = edit(attachment)
	attachment.Stage, attachment.Confirmed, attachment.Trouble = model.Detaching, false, ""
	w.putAttachment(attachment)
	return nil
}
