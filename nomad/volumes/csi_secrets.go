package volumes

import (
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// Sealer encrypts and decrypts what plugins are told in confidence.
type Sealer interface {
	// SealVolume and SealPublishContext pass commit what is to be stored, again if a key rotation makes it fail.
	SealVolume(volume *model.CSIVolume, commit func(*model.CSIVolume) error) error
	SealPublishContext(result *model.RecordCSIAttachment, commit func(*model.RecordCSIAttachment) error) error
	// OpenVolume and OpenPublishContext decrypt what was read from view.
	OpenVolume(view *state.View, stored *model.CSIVolume) (*model.CSIVolume, error)
	OpenPublishContext(view *state.View, attachment *model.CSIAttachment) (map[string]string, error)
}

// openVolume returns a volume with its secrets and mount flags, which a call to its plugin needs.
func (s *Service) openVolume(view *state.View, key model.VolumeKey) (*model.CSIVolume, error) {
	stored := view.CSIVolume(key)
	if stored == nil {
		return nil, state.ErrNoVolume(key)
	}
	return s.keys.OpenVolume(view, stored)
}

// storeVolume is the only way that a volume is written.
func (s *Service) storeVolume(volume *model.CSIVolume) error {
	return s.keys.SealVolume(volume, func(sealed *model.CSIVolume) error {
		_, err := s.core.Apply(&model.PutCSIVolume{Volume: sealed})
		return err
	})
}
