package state

import (
	"slices"

	"github.com/drover/drover/model"
)

const byStorage = "storage"

func storageKey(volume *model.CSIVolume) string { return key(volume.PluginID, volume.ExternalID) }

// CSITwins returns the other volumes, of any namespace, that stand for the same storage.
func (v *View) CSITwins(volume *model.CSIVolume) []*model.CSIVolume {
	if volume.ExternalID == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Collect(csiVolumes.Scan(v.txn, byStorage, storageKey(volume))), func(other *model.CSIVolume) bool {
		return other.VolumeKey == volume.VolumeKey
	})
}

// StorageAttachments returns the attachments to a node of a volume and its twins. To the plugin they are one.
func (v *View) StorageAttachments(volume *model.CSIVolume, nodeID string) (attachments []*model.CSIAttachment) {
	for _, each := range append(v.CSITwins(volume), volume) {
		if attachment := v.CSIAttachment(each.VolumeKey, nodeID); attachment != nil {
			attachments = append(attachments, attachment)
		}
	}
	return attachments
}
