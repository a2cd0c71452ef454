package keyring

import (
	"crypto/aes"
	"crypto/cipher"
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
	// A blocking read of the variable must not wake when its key changes state.
	key := view.Unwatched().RootKey(variable.Sealed.KeyID)
	if key == nil {
		return nil, fmt.Errorf("decrypting variable %q: there is no root key %s", variable.Path, variable.Sealed.KeyID)
	}
	aead, err := cipherOf(key)
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, variable.Sealed.Data, binding(variable.VariableKey))
	if err != nil {
		return nil, fmt.Errorf("decrypting variable %q: %w", variable.Path, err)
	}
	var items api.VariableItems
	err = json.Unmarshal(plain, &items)
	return items, err
}

func seal(key *model.RootKey, name model.VariableKey, items api.VariableItems) (*model.Sealed, error) {
	plain, err := json.Marshal(items)
	if err != nil {
		return nil, err
	}
	aead, err := cipherOf(key)
	if err != nil {
		return nil, err
	}
	return &model.Sealed{KeyID: key.ID, Data: aead.Seal(nil, nil, plain, binding(name))}, nil
}

func cipherOf(key *model.RootKey) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key.Secret)
	if err != nil {
		return nil, fmt.Errorf("root key %s: %w", key.ID, err)
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// binding is the cipher's associated data, so that one variable's ciphertext cannot be read as another's.
func binding(name model.VariableKey) []byte { return []byte(name.Namespace + "\x00" + name.Path) }

// resealVariables moves every variable of a key that is not active to the one that is.
func (s *Service) resealVariables(keyID string) error {
	return s.withActiveKey(func(active *model.RootKey) error {
		if active.ID == keyID {
			return model.Stale.Errorf("root key %s is active", keyID)
		}
		for {
			batch, err := s.resealSome(s.core.View(), keyID, active)
			if err != nil || len(batch) == 0 {
				return err
			}
			if _, err := s.core.Apply(&model.ResealVariables{Variables: batch}); err != nil {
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
