package keyring

import (
	"fmt"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
)

// sealsCSISince is the first cluster version whose servers can read encrypted volumes.
const sealsCSISince model.ClusterVersion = 2

// csiSecrets is the plain text of a volume's or an attachment's Sealed.
type csiSecrets struct {
	Secrets        map[string]string `json:",omitempty"`
	MountFlags     []string          `json:",omitempty"`
	PublishContext map[string]string `json:",omitempty"`
}

// csiBinding has no node for the volume itself. A variable's binding has fewer parts.
func csiBinding(volume model.VolumeKey, nodeID string) []byte {
	return []byte("csi\x00" + volume.Namespace + "\x00" + volume.ID + "\x00" + nodeID)
}

// SealVolume passes commit the volume as it is to be stored, again if a key rotation makes commit fail.
func (s *Service) SealVolume(volume *model.CSIVolume, commit func(*model.CSIVolume) error) error {
	if !volume.HasPlainSecrets() || s.core.View().ClusterVersion() < sealsCSISince {
		return commit(volume)
	}
	return s.withActiveKey(func(key *model.RootKey) error {
		sealed, err := sealVolume(key, volume)
		if err != nil {
			return err
		}
		return commit(volume.WithSealed(sealed))
	})
}

func sealVolume(key *model.RootKey, volume *model.CSIVolume) (*model.Sealed, error) {
	return encrypt(key, csiBinding(volume.VolumeKey, ""), csiSecrets{Secrets: volume.Secrets, MountFlags: volume.MountFlags})
}

// OpenVolume returns a volume that was read from view, with its secrets and mount flags.
func (*Service) OpenVolume(view *state.View, stored *model.CSIVolume) (*model.CSIVolume, error) {
	if stored.Sealed == nil {
		return stored, nil
	}
	plain, err := decrypt[csiSecrets](view, stored.Sealed, csiBinding(stored.VolumeKey, ""))
	if err != nil {
		return nil, fmt.Errorf("decrypting the secrets of volume %q: %w", stored.ID, err)
	}
	volume := *stored
	volume.Secrets, volume.MountFlags, volume.Sealed, volume.SealedMountFlags = plain.Secrets, plain.MountFlags, nil, false
	return &volume, nil
}

// SealPublishContext is SealVolume for the result of an attach.
func (s *Service) SealPublishContext(result *model.RecordCSIAttachment, commit func(*model.RecordCSIAttachment) error) error {
	if len(result.PublishContext) == 0 || s.core.View().ClusterVersion() < sealsCSISince {
		return commit(result)
	}
	return s.withActiveKey(func(key *model.RootKey) error {
		sealed, err := encrypt(key, csiBinding(result.Volume, result.NodeID), csiSecrets{PublishContext: result.PublishContext})
		if err != nil {
			return err
		}
		stored := *result
		stored.PublishContext, stored.Sealed = nil, sealed
		return commit(&stored)
	})
}

// OpenPublishContext returns that of an attachment that was read from view.
func (*Service) OpenPublishContext(view *state.View, attachment *model.CSIAttachment) (map[string]string, error) {
	if attachment.Sealed == nil {
		return attachment.PublishContext, nil
	}
	plain, err := decrypt[csiSecrets](view, attachment.Sealed, csiBinding(attachment.Volume, attachment.NodeID))
	if err != nil {
		return nil, fmt.Errorf("decrypting the publish context of volume %q: %w", attachment.Volume.ID, err)
	}
	return plain.PublishContext, nil
}

// sealOldCSISecrets encrypts what cluster version 1 stored, after an upgrade or a restore.
func (s *Service) sealOldCSISecrets(view *state.View, _ time.Time) (wake time.Time, err error) {
	if view.ClusterVersion() >= sealsCSISince && view.HasUnsealedCSISecrets() {
		err = s.reseal(state.Unsealed)
	}
	return wake, err
}

func (s *Service) resealSomeCSISecrets(view *state.View, fromKeyID string, to *model.RootKey) (batch []model.ResealedCSISecrets, err error) {
	size := 0
	fills := func(each model.ResealedCSISecrets) bool {
		batch, size = append(batch, each), size+len(each.Sealed.Data)
		return size > resealBatchBytes || len(batch) == core.EntryItems
	}
	for stored := range view.CSIVolumesSealedBy(fromKeyID) {
		volume, err := s.OpenVolume(view, stored)
		if err != nil {
			return nil, err
		}
		sealed, err := sealVolume(to, volume)
		if err != nil || fills(model.ResealedCSISecrets{Volume: volume.VolumeKey, ModifyIndex: volume.ModifyIndex, Sealed: sealed}) {
			return batch, err
		}
	}
	for attachment := range view.CSIAttachmentsSealedBy(fromKeyID) {
		plain, err := s.OpenPublishContext(view, attachment)
		if err != nil {
			return nil, err
		}
		sealed, err := encrypt(to, csiBinding(attachment.Volume, attachment.NodeID), csiSecrets{PublishContext: plain})
		if err != nil || fills(model.ResealedCSISecrets{Volume: attachment.Volume, NodeID: attachment.NodeID, ModifyIndex: attachment.ModifyIndex, Sealed: sealed}) {
			return batch, err
		}
	}
	return batch, nil
}
