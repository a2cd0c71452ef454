package keyring

import (
	"encoding/json"
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
)

// resealBatchBytes is about the size of one raft entry of a full rotation.
const resealBatchBytes = 256 << 10

// Seal encrypts a variable's items with the active key, and passes them to commit.
// If commit fails because the key was rotated meanwhile, Seal tries again with the new one.
func (s *Service) Seal(name model.VariableKey, items api.VariableItems, commit func(*model.Sealed) error) error {
	return s.withActiveKey(func(key *model.RootKey) error {
		sealed, err := seal(key, name, items)
		if err != nil {
			return err
		}
		return commit(sealed)
	})
}

// Open decrypts a variable that was read from view. It works on every server.
func (*Service) Open(view *state.View, variable *model.Variable) (api.VariableItems, error) {
	if variable.Sealed == nil {
		return nil, nil
	}
	items, err := decrypt[api.VariableItems](view, variable.Sealed, variable.Binding())
	if err != nil {
		return nil, fmt.Errorf("decrypting variable %q: %w", variable.Path, err)
	}
	return items, nil
}

func seal(key *model.RootKey, name model.VariableKey, items api.VariableItems) (*model.Sealed, error) {
	return encrypt(key, name.Binding(), items)
}

// plainText is what a root key encrypts.
type plainText interface{ api.VariableItems | csiSecrets }

func encrypt[T plainText](key *model.RootKey, boundTo []byte, value T) (*model.Sealed, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	aead, err := key.Cipher()
	if err != nil {
		return nil, err
	}
	return &model.Sealed{KeyID: key.ID, Data: aead.Seal(nil, nil, plain, boundTo)}, nil
}

func decrypt[T plainText](view *state.View, sealed *model.Sealed, boundTo []byte) (value T, err error) {
	// A blocking read must not wake when the key changes state.
	key := view.Unwatched().RootKey(sealed.KeyID)
	if key == nil {
		return value, fmt.Errorf("there is no root key %s", sealed.KeyID)
	}
	aead, err := key.Cipher()
	if err != nil {
		return value, err
	}
	plain, err := aead.Open(nil, nil, sealed.Data, boundTo)
	if err == nil {
		err = json.Unmarshal(plain, &value)
	}
	return value, err
}

// reseal moves the variables and CSI secrets of a key that is not active to the one that is.
func (s *Service) reseal(keyID string) error {
	return s.withActiveKey(func(active *model.RootKey) error {
		if active.ID == keyID {
			return model.Stale.Errorf("root key %s is active", keyID)
		}
		for {
			view, batch := s.core.View(), new(model.ResealVariables)
			var err error
			if batch.Variables, err = s.resealSome(view, keyID, active); err == nil && len(batch.Variables) == 0 {
				batch.CSISecrets, err = s.resealSomeCSISecrets(view, keyID, active)
			}
			if err != nil || len(batch.Variables)+len(batch.CSISecrets) == 0 {
				return err
			}
			if _, err := s.core.Apply(batch); err != nil {
				return err
			}
		}
	})
}

func (s *Service) resealSome(view *state.View, fromKeyID string, to *model.RootKey) (batch []model.Resealed, err error) {
	size := 0
	for variable := range view.VariablesSealedBy(fromKeyID) {
		items, err := s.Open(view, variable)
		if err != nil {
			return nil, err
		}
		sealed, err := seal(to, variable.VariableKey, items)
		if err != nil {
			return nil, err
		}
		batch = append(batch, model.Resealed{VariableKey: variable.VariableKey, ModifyIndex: variable.ModifyIndex, Sealed: sealed})
		if size += len(sealed.Data); size > resealBatchBytes || len(batch) == core.EntryItems {
			break
		}
	}
	return batch, nil
}
