package model

import (
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"math"
	"time"

	"github.com/hashicorp/nomad/api"
)

// RootKey encrypts variables and signs workload identities. It is part of the
// replicated state, so whoever has a variable also has its key.
type RootKey struct {
	ID string
	// Secret is an AES-256 key, and Signing an RSA key in PKCS #1 form.
	Secret  []byte
	Signing []byte

	// State is active for one key at most. A rekeying key is giving up its variables.
	State      api.RootKeyState
	CreateTime time.Time
	// PublishTime is when a prepublished key is to become active.
	PublishTime time.Time `json:",omitzero"`
	// StateTime is when the key became active, or stopped being so.
	StateTime time.Time

	CreateIndex uint64
	ModifyIndex uint64
}

// Cipher encrypts with the key's secret.
func (k *RootKey) Cipher() (cipher.AEAD, error) {
	block, err := aes.NewCipher(k.Secret)
	if err != nil {
		return nil, fmt.Errorf("root key %s: %w", k.ID, err)
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Forever is the lifetime of a token that has no ttl.
const Forever = time.Duration(math.MaxInt64)

// KeyUse says that a key has signed tokens for an allocation that may still run.
type KeyUse struct {
	KeyID   string
	AllocID string
	// Lifetime is that of the longest-lived of them.
	Lifetime time.Duration
}

// AddRootKey adds a key, which is active at once unless it has a PublishTime.
type AddRootKey struct {
	command
	Key RootKey
	// First makes the command do nothing if a key is active already.
	First bool `json:",omitempty"`
	// Rekey has all variables moved to the new key.
	Rekey bool `json:",omitempty"`
}

// AdvanceRootKey makes a prepublished key active, or a rekeying one inactive.
type AdvanceRootKey struct {
	command
	ID string
	// From is the state that the key must be in.
	From api.RootKeyState
}

// RemoveRootKey deletes a key that nothing needs.
type RemoveRootKey struct {
	command
	ID string
	// Force disregards tokens. It never disregards variables.
	Force bool `json:",omitempty"`
}

// UseRootKey comes before a token is handed out, and keeps its key from removal.
type UseRootKey struct {
	command
	Use KeyUse
}

// ErrKeyRotated refuses a write that was prepared with a key that is no longer active.
var ErrKeyRotated = Unavailable.Errorf("the root key was rotated during the request; try again")
