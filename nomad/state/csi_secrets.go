package state

import (
	"iter"
	"slices"

	"github.com/drover/drover/model"
)

// Unsealed stands in for the ID of a root key, to find the secrets that cluster version 1 stored as they came.
const Unsealed = "none"

func rootKeyIndex(sealed *model.Sealed, hasPlainText bool) []string {
	if sealed != nil {
		return []string{key(sealed.KeyID)}
	}
	return keyIf(hasPlainText, Unsealed)
}

// CSIVolumesSealedBy yields the volumes that need a root key, which may be Unsealed.
func (v *View) CSIVolumesSealedBy(keyID string) iter.Seq[*model.CSIVolume] {
	return csiVolumes.Scan(v.txn, byRootKey, key(keyID))
}

// CSIAttachmentsSealedBy yields the attachments that need a root key, which may be Unsealed.
func (v *View) CSIAttachmentsSealedBy(keyID string) iter.Seq[*model.CSIAttachment] {
	return csiAttachments.Scan(v.txn, byRootKey, key(keyID))
}

// HasUnsealedCSISecrets reports whether a volume or an attachment has yet to be encrypted.
func (v *View) HasUnsealedCSISecrets() bool {
	return csiVolumes.First(v.txn, byRootKey, key(Unsealed)) != nil || csiAttachments.First(v.txn, byRootKey, key(Unsealed)) != nil
}

func checkNoCSISecrets(v *View, keyID string) error {
	for volume := range v.CSIVolumesSealedBy(keyID) {
		return model.Conflict.Errorf("root key in use, cannot delete: it encrypts the secrets of CSI volume %q in namespace %q", volume.ID, volume.Namespace)
	}
	for attachment := range v.CSIAttachmentsSealedBy(keyID) {
		return model.Conflict.Errorf("root key in use, cannot delete: it encrypts the publish context of CSI volume %q in namespace %q", attachment.Volume.ID, attachment.Volume.Namespace)
	}
	return nil
}

// requireSealedByActiveKey accepts nil, for which there is no key to lose.
func requireSealedByActiveKey(w *write, sealed *model.Sealed) error {
	if sealed == nil {
		return nil
	}
	return requireActiveKey(w, sealed.KeyID)
}

// dropCopiedMountFlags takes the flags of a volume that is being encrypted out of its claims
// and attachments. Those that a job has set stay: they are in the job too.
func dropCopiedMountFlags(w *write, plain *model.CSIVolume) {
	if len(plain.MountFlags) == 0 {
		return
	}
	for _, stored := range w.CSIClaimsByVolume(plain.VolumeKey) {
		if slices.Equal(stored.Capability.MountFlags, plain.MountFlags) {
			claim := edit(stored)
			claim.Capability.MountFlags = nil
			csiClaims.Put(w.txn, claim)
		}
	}
	for _, stored := range w.CSIAttachments(plain.VolumeKey) {
		if slices.Equal(stored.Capability.MountFlags, plain.MountFlags) {
			attachment := edit(stored)
			attachment.Capability.MountFlags = nil
			csiAttachments.Put(w.txn, attachment)
		}
	}
}

// resealCSISecrets leaves alone what was written meanwhile.
func resealCSISecrets(w *write, each model.ResealedCSISecrets) error {
	if err := requireActiveKey(w, each.Sealed.KeyID); err != nil {
		return err
	}
	if each.NodeID != "" {
		if stored := w.CSIAttachment(each.Volume, each.NodeID); stored != nil && stored.ModifyIndex == each.ModifyIndex {
			attachment := edit(stored)
			attachment.PublishContext, attachment.Sealed = nil, each.Sealed
			csiAttachments.Put(w.txn, attachment)
		}
	} else if stored := w.CSIVolume(each.Volume); stored != nil && stored.ModifyIndex == each.ModifyIndex {
		dropCopiedMountFlags(w, stored)
		csiVolumes.Put(w.txn, stored.WithSealed(each.Sealed))
	}
	return nil
}
