package keyring

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

const (
	secretBytes    = 32
	signingKeyBits = 2048
	// rotationRetries is how often a write is prepared again when it meets a rotation.
	rotationRetries = 3
)

// ActiveRootKey makes the cluster's first key if there is none. Nothing does so
// earlier, since a cluster may never need one.
func (s *Service) ActiveRootKey() (*model.RootKey, error) {
	if key := s.core.View().ActiveRootKey(); key != nil {
		return key, nil
	}
	s.creating.Lock()
	defer s.creating.Unlock()
	if s.core.View().ActiveRootKey() == nil {
		if !s.core.Leading() {
			return nil, model.ErrNoLeader
		}
		if _, err := s.addRootKey(&model.AddRootKey{First: true}); err != nil {
			return nil, err
		}
	}
	if key := s.core.View().ActiveRootKey(); key != nil {
		return key, nil
	}
	// A snapshot was restored in between.
	return nil, model.ErrKeyRotated
}

// withActiveKey calls use with the active key, and again if that key is rotated before use commits.
func (s *Service) withActiveKey(use func(*model.RootKey) error) error {
	for attempt := 0; ; attempt++ {
		key, err := s.ActiveRootKey()
		if err == nil {
			err = use(key)
		}
		if !errors.Is(err, model.ErrKeyRotated) || attempt == rotationRetries {
			return err
		}
	}
}

func (s *Service) addRootKey(cmd *model.AddRootKey) (model.Outcome, error) {
	signer, err := rsa.GenerateKey(rand.Reader, signingKeyBits)
	if err != nil {
		return model.Outcome{}, fmt.Errorf("generating a root key: %w", err)
	}
	cmd.Key.ID = model.DeriveID(rand.Text())
	cmd.Key.Signing = x509.MarshalPKCS1PrivateKey(signer)
	cmd.Key.Secret = make([]byte, secretBytes)
	rand.Read(cmd.Key.Secret)
	return s.core.Apply(cmd)
}

// RotateRootKey adds a key that becomes active at publishTime, or now if that is
// zero. With full, the leader then moves all that is encrypted to it.
func (s *Service) RotateRootKey(full bool, publishTime time.Time) (*model.RootKey, error) {
	if !publishTime.IsZero() {
		if full {
			return nil, model.Invalid.Errorf("keyring cannot be prepublished and full rotated at the same time")
		}
		if _, err := s.ActiveRootKey(); err != nil {
			return nil, err
		}
	}
	cmd := &model.AddRootKey{Key: model.RootKey{PublishTime: publishTime}, Rekey: full}
	if _, err := s.addRootKey(cmd); err != nil {
		return nil, err
	}
	if key := s.core.View().RootKey(cmd.Key.ID); key != nil {
		return key, nil
	}
	return nil, model.ErrKeyRotated
}

// RemoveRootKey deletes a key that nothing needs. With force it first moves what
// the key encrypts to the active key, and voids the tokens that it signed.
func (s *Service) RemoveRootKey(id string, force bool) (model.Outcome, error) {
	if key := s.core.View().RootKey(id); force && key != nil && key.State != api.RootKeyStateActive {
		if err := s.reseal(id); err != nil {
			return model.Outcome{}, err
		}
	}
	defer s.signers.Delete(id)
	return s.core.Apply(&model.RemoveRootKey{ID: id, Force: force})
}

// advanceKeys moves each key to its next state when that is due.
func (s *Service) advanceKeys(view *state.View, now time.Time) (wake time.Time, err error) {
	config := s.config
	due := func(at time.Time) bool {
		if at.After(now) && (wake.IsZero() || at.Before(wake)) {
			wake = at
		}
		return !at.After(now)
	}
	hasSuccessor := false
	keys := view.RootKeys()
	slices.SortFunc(keys, func(a, b *model.RootKey) int { return a.PublishTime.Compare(b.PublishTime) })
	for _, key := range keys {
		var failure error
		switch key.State {
		case api.RootKeyStatePrepublished:
			hasSuccessor = true
			if due(key.PublishTime) {
				_, failure = s.core.Apply(&model.AdvanceRootKey{ID: key.ID, From: key.State})
			}
		case api.RootKeyStateRekeying:
			if failure = s.reseal(key.ID); failure == nil {
				_, failure = s.core.Apply(&model.AdvanceRootKey{ID: key.ID, From: key.State})
			}
		case api.RootKeyStateInactive:
			if config.RotateAfter == 0 || !due(key.CreateTime.Add(config.RotateAfter).Add(config.KeepFor)) || !due(key.StateTime.Add(config.KeepFor)) {
				continue
			}
			due(now.Add(config.GCInterval))
			if view.Unwatched().RootKeyNeed(key, now, false) == nil {
				_, failure = s.RemoveRootKey(key.ID, false)
			}
		}
		err = errors.Join(err, failure)
	}
	// The next key is published half a period early, for verifiers that cache the public keys.
	notice := config.RotateAfter / 2
	if active := view.ActiveRootKey(); active != nil && notice > 0 && !hasSuccessor && due(active.StateTime.Add(notice)) {
		_, failure := s.RotateRootKey(false, now.Add(notice))
		err = errors.Join(err, failure)
	}
	return wake, err
}
