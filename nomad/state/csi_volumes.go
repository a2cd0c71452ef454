package state

import (
	"iter"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

const statusDue = "due"

func volumeKey(k model.VolumeKey) string { return key(k.Namespace, k.ID) }

var csiVolumes = &table.Table[model.CSIVolume]{
	Name:     "csi_volumes",
	Key:      func(v *model.CSIVolume) string { return volumeKey(v.VolumeKey) },
	Modified: func(v *model.CSIVolume) uint64 { return v.ModifyIndex },
	Indexes: map[string]func(*model.CSIVolume) []string{
		byPlugin:  func(v *model.CSIVolume) []string { return []string{key(v.PluginID)} },
		byStatus:  func(v *model.CSIVolume) []string { return keyIf(v.NodeExpansionDue, statusDue) },
		byStorage: func(v *model.CSIVolume) []string { return []string{storageKey(v)} },
		byRootKey: func(v *model.CSIVolume) []string { return rootKeyIndex(v.Sealed, v.HasPlainSecrets()) },
	},
}

// CSIVolume returns one volume.
func (v *View) CSIVolume(k model.VolumeKey) *model.CSIVolume {
	return csiVolumes.Get(v.txn, volumeKey(k))
}

// CSIVolumesByPrefix yields the volumes whose ID has the prefix, by namespace and
// ID. The namespace may be api.AllNamespacesNamespace.
func (v *View) CSIVolumesByPrefix(namespace, prefix string) iter.Seq[*model.CSIVolume] {
	if namespace != api.AllNamespacesNamespace {
		return csiVolumes.Scan(v.txn, primary, key(namespace)+prefix)
	}
	return func(yield func(*model.CSIVolume) bool) {
		for each := range v.NamespacesByPrefix("") {
			for volume := range v.CSIVolumesByPrefix(each.Name, prefix) {
				if !yield(volume) {
					return
				}
			}
		}
	}
}

// ExpandingCSIVolumes returns the volumes whose file system has yet to grow.
func (v *View) ExpandingCSIVolumes() []*model.CSIVolume {
	return slices.Collect(csiVolumes.Scan(v.txn, byStatus, key(statusDue)))
}

// ErrNoVolume names a volume that is not registered.
func ErrNoVolume(k model.VolumeKey) error {
	return model.NotFound.Errorf("volume not found: %s", k.ID)
}

func putCSIVolume(w *write, cmd *model.PutCSIVolume) error {
	volume, stored := edit(cmd.Volume), w.CSIVolume(cmd.Volume.VolumeKey)
	switch {
	case w.Namespace(volume.Namespace) == nil:
		return model.Invalid.Errorf("volume %q is in nonexistent namespace %q", volume.ID, volume.Namespace)
	case stored == nil && volume.ModifyIndex == 0:
		volume.CreateIndex, volume.CreateTime = w.index, w.now
	case stored == nil || stored.ModifyIndex != volume.ModifyIndex:
		return model.Stale.Errorf("volume %q was changed meanwhile; try again", volume.ID)
	}
	if err := requireSealedByActiveKey(w, volume.Sealed); err != nil {
		return err
	}
	if stored != nil && volume.Sealed != nil {
		dropCopiedMountFlags(w, stored)
	}
	volume.ModifyIndex, volume.ModifyTime = w.index, w.now
	csiVolumes.Put(w.txn, volume)
	w.capacityGrew()
	return nil
}

// CheckCSIVolumeUnused says what keeps a volume from being removed. With force,
// only an allocation that has not ended does.
func (v *View) CheckCSIVolumeUnused(k model.VolumeKey, force bool) error {
	for _, claim := range v.CSIClaimsByVolume(k) {
		if claim.Stage != model.ClaimAbandoned {
			return model.Conflict.Errorf("volume in use: %s is claimed by %s", k.ID, claim.Holder())
		}
		if !force {
			return model.Conflict.Errorf("volume in use: %s may still be mounted on node %s for %s", k.ID, model.ShortID(claim.NodeID), claim.Holder())
		}
	}
	if attachments := v.CSIAttachments(k); len(attachments) > 0 && !force {
		return model.Conflict.Errorf("volume in use: %s is still being detached from node %s", k.ID, model.ShortID(attachments[0].NodeID))
	}
	return nil
}

func deleteCSIVolume(w *write, cmd *model.DeleteCSIVolume) error {
	volume := w.CSIVolume(cmd.Volume)
	if volume == nil {
		return ErrNoVolume(cmd.Volume)
	}
	if err := w.CheckCSIVolumeUnused(cmd.Volume, cmd.Force); err != nil && !cmd.Destroyed {
		return err
	}
	for _, claim := range w.CSIClaimsByVolume(cmd.Volume) {
		csiClaims.Delete(w.txn, claim)
	}
	for _, attachment := range w.CSIAttachments(cmd.Volume) {
		csiAttachments.Delete(w.txn, attachment)
	}
	csiVolumes.Delete(w.txn, volume)
	dropPluginIfUnused(w, volume.PluginID)
	w.capacityGrew()
	return nil
}

func checkNoCSIVolumes(v *View, namespace string) error {
	for volume := range v.CSIVolumesByPrefix(namespace, "") {
		return model.Conflict.Errorf("namespace %q contains at least one CSI volume %q. All CSI volumes in namespace must be deleted before it can be deleted", namespace, volume.ID)
	}
	return nil
}
