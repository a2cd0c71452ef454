package consensus

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/serf/serf"

	"github.com/drover/drover/model"
)

// keyringFile is a JSON list of keys in base64, the one in use first. Serf rewrites it at each change.
const keyringFile = "serf.keyring"

// loadKeyring gives serf its keys. Once there is a file, that wins over the
// configured key, which a rotation may have retired.
func loadKeyring(r *Replica, settings *serf.Config) error {
	configured, list := r.config.Gossip.Key, settings.MemberlistConfig
	if r.config.Dir == "" {
		list.SecretKey = configured
		return nil
	}
	settings.KeyringFile = filepath.Join(r.config.Dir, keyringFile)
	text, err := os.ReadFile(settings.KeyringFile)
	if errors.Is(err, fs.ErrNotExist) {
		list.SecretKey = configured
		return saveFirstKey(settings.KeyringFile, configured)
	} else if err != nil {
		return err
	}
	// The decoder's errors would quote the file.
	var keys [][]byte
	if json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &keys) == nil && len(keys) > 0 {
		list.Keyring, err = memberlist.NewKeyring(keys, keys[0])
	}
	if list.Keyring == nil || err != nil {
		return fmt.Errorf("%s is not a list of gossip keys; delete it, and set server.encrypt to the key in use", settings.KeyringFile)
	}
	if len(configured) > 0 && !bytes.Equal(configured, keys[0]) {
		r.logger.Warn("server.encrypt is not the gossip key in use, because the keyring file wins over it", "file", settings.KeyringFile)
	}
	return nil
}

func saveFirstKey(path string, key []byte) error {
	if len(key) == 0 {
		return nil
	}
	text, err := json.Marshal([][]byte{key})
	if err != nil {
		return err
	}
	// An empty file, left by a power cut, would keep the server from starting.
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// GossipKeys counts, for each key, the living servers that have it.
func (r *Replica) GossipKeys() (*api.KeyringResponse, error) {
	return r.askKeyrings((*serf.KeyManager).ListKeys)
}

// InstallGossipKey has every living server accept the key.
func (r *Replica) InstallGossipKey(key string) (*api.KeyringResponse, error) {
	return r.changeKeyrings((*serf.KeyManager).InstallKey, key)
}

// UseGossipKey has every living server encrypt with the key. All must have it
// first, or those that do would be cut off from the rest.
func (r *Replica) UseGossipKey(key string) (*api.KeyringResponse, error) {
	return r.changeKeyrings(func(keys *serf.KeyManager, key string) (*serf.KeyResponse, error) {
		listed, err := keys.ListKeys()
		if err != nil {
			return listed, err
		} else if have := listed.Keys[key]; have < listed.NumNodes {
			return listed, model.Invalid.Errorf("%d of %d servers have this key; install it first", have, listed.NumNodes)
		}
		return keys.UseKey(key)
	}, key)
}

// RemoveGossipKey has every living server forget a key that is not in use.
func (r *Replica) RemoveGossipKey(key string) (*api.KeyringResponse, error) {
	return r.changeKeyrings((*serf.KeyManager).RemoveKey, key)
}

func (r *Replica) changeKeyrings(change func(*serf.KeyManager, string) (*serf.KeyResponse, error), key string) (*api.KeyringResponse, error) {
	raw, err := base64.StdEncoding.DecodeString(key)
	if err != nil || memberlist.ValidateKey(raw) != nil {
		return nil, model.Invalid.Errorf("a gossip key must be 16, 24 or 32 bytes in base64")
	}
	return r.askKeyrings(func(keys *serf.KeyManager) (*serf.KeyResponse, error) {
		return change(keys, base64.StdEncoding.EncodeToString(raw))
	})
}

func (r *Replica) askKeyrings(ask func(*serf.KeyManager) (*serf.KeyResponse, error)) (*api.KeyringResponse, error) {
	if r.gossip == nil || !r.gossip.serf.EncryptionEnabled() {
		return nil, model.Invalid.Errorf("gossip is not encrypted; set server.encrypt on every server and restart them")
	}
	answers, err := ask(r.gossip.serf.KeyManager())
	if err == nil {
		return &api.KeyringResponse{Messages: answers.Messages, Keys: answers.Keys, NumNodes: answers.NumNodes}, nil
	}
	for _, name := range slices.Sorted(maps.Keys(answers.Messages)) {
		err = fmt.Errorf("%w; %s: %s", err, name, answers.Messages[name])
	}
	return nil, err
}
