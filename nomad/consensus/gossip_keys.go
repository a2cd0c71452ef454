package consensus

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/serf/serf"

	"github.com/drover/drover/internal/atomicfile"
	"github.com/drover/drover/internal/textfile"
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
	text, err := textfile.Read(settings.KeyringFile)
	if errors.Is(err, fs.ErrNotExist) {
		list.SecretKey = configured
		if len(configured) == 0 {
			return nil
		}
		return SaveGossipKeys(r.config.Dir, [][]byte{configured})
	} else if err != nil {
		return err
	}
	// The decoder's errors would quote the file.
	var keys [][]byte
	if json.Unmarshal(text, &keys) == nil && len(keys) > 0 {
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

// SaveGossipKeys replaces the keyring of the server in dir. The first key is the one in use.
func SaveGossipKeys(dir string, keys [][]byte) error {
	text, err := json.Marshal(keys)
	if err != nil {
		return err
	}
	// An empty file, left by a power cut, would keep the server from starting.
	return atomicfile.Write(filepath.Join(dir, keyringFile), atomicfile.Options{Sync: true}, atomicfile.Bytes(text, 0o600))
}

// GossipKeys manages the keys with which the servers encrypt gossip.
type GossipKeys struct{ gossip *gossip }

// GossipKeys works whether or not this server leads.
func (r *Replica) GossipKeys() GossipKeys { return GossipKeys{r.gossip} }

// List counts, for each key, the living servers that have it.
func (k GossipKeys) List() (*api.KeyringResponse, error) {
	return k.ask((*serf.KeyManager).ListKeys)
}

// Install has every living server accept the key.
func (k GossipKeys) Install(key string) (*api.KeyringResponse, error) {
	return k.change((*serf.KeyManager).InstallKey, key)
}

// Use has every living server encrypt with the key. All must have it
// first, or those that do would be cut off from the rest.
func (k GossipKeys) Use(key string) (*api.KeyringResponse, error) {
	return k.change(func(keys *serf.KeyManager, key string) (*serf.KeyResponse, error) {
		listed, err := keys.ListKeys()
		if err != nil {
			return listed, err
		} else if have := listed.Keys[key]; have < listed.NumNodes {
			return listed, model.Invalid.Errorf("%d of %d servers have this key; install it first", have, listed.NumNodes)
		}
		return keys.UseKey(key)
	}, key)
}

// Remove has every living server forget a key that is not in use.
func (k GossipKeys) Remove(key string) (*api.KeyringResponse, error) {
	return k.change((*serf.KeyManager).RemoveKey, key)
}

func (k GossipKeys) change(change func(*serf.KeyManager, string) (*serf.KeyResponse, error), key string) (*api.KeyringResponse, error) {
	raw, err := base64.StdEncoding.DecodeString(key)
	if err != nil || memberlist.ValidateKey(raw) != nil {
		return nil, model.Invalid.Errorf("a gossip key must be 16, 24 or 32 bytes in base64")
	}
	return k.ask(func(keys *serf.KeyManager) (*serf.KeyResponse, error) {
		return change(keys, base64.StdEncoding.EncodeToString(raw))
	})
}

func (k GossipKeys) ask(ask func(*serf.KeyManager) (*serf.KeyResponse, error)) (*api.KeyringResponse, error) {
	if k.gossip == nil || !k.gossip.serf.EncryptionEnabled() {
		return nil, model.Invalid.Errorf("gossip is not encrypted; set server.encrypt on every server and restart them")
	}
	answers, err := ask(k.gossip.serf.KeyManager())
	if err == nil {
		return &api.KeyringResponse{Messages: answers.Messages, Keys: answers.Keys, NumNodes: answers.NumNodes}, nil
	}
	for _, name := range slices.Sorted(maps.Keys(answers.Messages)) {
		err = fmt.Errorf("%w; %s: %s", err, name, answers.Messages[name])
	}
	return nil, err
}
