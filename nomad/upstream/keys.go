package upstream

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const (
	// plainProvider keeps the key that wraps a root key beside it. The others ask a service.
	plainProvider = "aead"
	secretBytes   = 32
)

// rootKey has no WrappedKeys in releases before 1.9.
type rootKey struct {
	KeyID, Algorithm         string
	State                    api.RootKeyState
	CreateTime, PublishTime  int64
	CreateIndex, ModifyIndex uint64
	WrappedKeys              []struct {
		Provider                                string
		ProviderID                              dropped
		KeyEncryptionKey                        []byte
		WrappedDataEncryptionKey, WrappedRSAKey struct {
			Ciphertext        []byte
			KeyInfo, Iv, Hmac dropped
		}
	}
}

func (k *rootKey) key() key { return key{ID: k.KeyID} }

func (k *rootKey) describe() string { return named("root key", k.KeyID) }

// wrappedKey is a root key as a file of the keystore has it: DEK and RSAKey are encrypted with KEK.
type wrappedKey struct{ KEK, DEK, RSAKey []byte }

func (c *converter) readKeys(keystore fs.FS) {
	var active []*model.RootKey
	for stored := range c.in.keys.each(c) {
		key, err := stored.open(keystore)
		if c.keys[stored.KeyID] = key; c.refuse(stored.describe(), err) {
			continue
		}
		c.out.RootKeys = append(c.out.RootKeys, key)
		if key.State == api.RootKeyStateActive {
			active = append(active, key)
		}
	}
	if len(active) > 1 {
		c.refuse(named("root key", active[0].ID), fmt.Errorf("it is active, and so is %.200q", active[1].ID))
	}
	for _, key := range c.out.RootKeys {
		// Nothing says when a key was retired. It was no later than this, so none is removed early.
		if len(active) > 0 && key.State != api.RootKeyStatePrepublished {
			key.StateTime = active[0].StateTime
		}
	}
}

func (k *rootKey) open(keystore fs.FS) (*model.RootKey, error) {
	err := cmp.Or(
		oneOf("algorithm", k.Algorithm, string(api.EncryptionAlgorithmAES256GCM)),
		oneOf("state", k.State, api.RootKeyStateActive, api.RootKeyStateInactive, api.RootKeyStateRekeying, api.RootKeyStatePrepublished, api.RootKeyStateDeprecated))
	if err != nil {
		return nil, err
	}
	wrapped, err := k.find(keystore)
	if err != nil {
		return nil, err
	}
	key := &model.RootKey{
		ID: k.KeyID, State: k.State, CreateTime: unixNano(k.CreateTime), PublishTime: unixNano(k.PublishTime),
		CreateIndex: k.CreateIndex, ModifyIndex: k.ModifyIndex,
	}
	if key.State == api.RootKeyStateDeprecated {
		key.State = api.RootKeyStateInactive
	}
	if key.State != api.RootKeyStatePrepublished {
		key.StateTime = unixNano(max(k.CreateTime, k.PublishTime))
	}
	if key.Secret, err = decrypt(wrapped.KEK, wrapped.DEK, ""); err != nil || len(key.Secret) != secretBytes {
		return nil, errors.New("it cannot be decrypted")
	}
	if len(wrapped.RSAKey) == 0 {
		return nil, errors.New("it has no RSA key for signing; on upstream, rotate the keyring in full and remove this key")
	}
	if key.Signing, err = decrypt(wrapped.KEK, wrapped.RSAKey, ""); err == nil {
		_, err = x509.ParsePKCS1PrivateKey(key.Signing)
	}
	if err != nil {
		return nil, errors.New("its signing key cannot be decrypted")
	}
	return key, nil
}

func (k *rootKey) find(keystore fs.FS) (*wrappedKey, error) {
	var others []string
	for _, w := range k.WrappedKeys {
		if w.Provider != plainProvider {
			others = append(others, w.Provider)
		} else if len(w.KeyEncryptionKey) > 0 {
			return &wrappedKey{w.KeyEncryptionKey, w.WrappedDataEncryptionKey.Ciphertext, w.WrappedRSAKey.Ciphertext}, nil
		}
	}
	// In the keystore, a file has its provider's name in its own.
	if len(k.WrappedKeys) == 0 && keystore != nil {
		files, _ := fs.ReadDir(keystore, ".") // opening the file shows any error
		for _, file := range files {
			if parts := strings.Split(file.Name(), "."); len(parts) >= 3 && parts[0] == k.KeyID {
				others = append(others, parts[1])
			}
		}
		if slices.Contains(others, "nks") || slices.Contains(others, plainProvider) {
			others = nil
		}
	}
	switch {
	case len(others) > 0:
		return nil, fmt.Errorf("it is wrapped by the key provider %.50q, and Drover reads only %q", others[0], plainProvider)
	case keystore == nil:
		return nil, errors.New("the key itself is not in the snapshot: either that was redacted, or its release keeps keys in server/keystore; name that directory with -keystore")
	}
	file, err := keystore.Open(k.KeyID + ".nks.json")
	if errors.Is(err, fs.ErrNotExist) {
		file, err = keystore.Open(k.KeyID + "." + plainProvider + ".nks.json")
	}
	if err != nil {
		return nil, fmt.Errorf("the key itself is neither in the snapshot nor in the keystore: %w", err)
	}
	defer file.Close()
	wrapped := new(wrappedKey)
	if json.NewDecoder(io.LimitReader(file, maxSmallFileBytes)).Decode(wrapped) != nil {
		return nil, errors.New("its file in the keystore cannot be read")
	}
	return wrapped, nil
}

// decrypt opens AES-GCM with the nonce in front.
func decrypt(key, sealed []byte, boundTo string) ([]byte, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, nil, sealed, []byte(boundTo))
}

type variable struct {
	Namespace, Path, KeyID string
	Data                   []byte
	Lock                   *struct {
		ID             string
		TTL, LockDelay time.Duration
	}
	CreateTime, ModifyTime   int64
	CreateIndex, ModifyIndex uint64
}

func (v *variable) key() key { return key{Namespace: v.Namespace, ID: v.Path} }

func (v *variable) describe() string { return namedIn("variable", v.Namespace, v.Path) }

func (c *converter) readVariables() {
	for v := range c.in.variables.each(c) {
		key, listed := c.keys[v.KeyID]
		if !listed {
			c.refuse(v.describe(), fmt.Errorf("its root key %.200q is not in the snapshot", v.KeyID))
		}
		if key == nil {
			continue
		}
		if v.key() == markerKey {
			c.refuse(v.describe(), c.readMarker(v, key))
			continue
		}
		row, err := v.reseal(key)
		if !c.refuse(v.describe(), cmp.Or(err, model.CheckVariablePath(v.Path))) {
			c.out.Variables = append(c.out.Variables, row)
		}
	}
}

func (v *variable) open(key *model.RootKey) (plain []byte, items api.VariableItems, err error) {
	plain, err = decrypt(key.Secret, v.Data, key.ID)
	if err != nil || json.Unmarshal(plain, &items) != nil {
		return nil, nil, errors.New("it cannot be decrypted")
	}
	return plain, items, nil
}

// reseal keeps the key. Upstream binds the items to the key's ID, and Drover to the variable's name.
func (v *variable) reseal(key *model.RootKey) (*model.Variable, error) {
	plain, items, err := v.open(key)
	if err != nil {
		return nil, err
	}
	row := &model.Variable{
		VariableKey: model.VariableKey{Namespace: v.Namespace, Path: v.Path},
		CreateIndex: v.CreateIndex, ModifyIndex: v.ModifyIndex, CreateTime: unixNano(v.CreateTime), ModifyTime: unixNano(v.ModifyTime),
	}
	if v.Lock != nil {
		row.Lock = &model.Lock{ID: v.Lock.ID, TTL: v.Lock.TTL, Delay: v.Lock.LockDelay, Index: v.ModifyIndex}
	}
	if len(items) == 0 {
		return row, nil
	}
	aead, err := key.Cipher()
	if err != nil {
		return nil, err
	}
	row.Sealed = &model.Sealed{KeyID: key.ID, Data: aead.Seal(nil, nil, plain, row.Binding())}
	return row, nil
}
