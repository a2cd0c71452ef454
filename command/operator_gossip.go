package command

import (
	"crypto/rand"
	"encoding/base64"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"
)

var (
	_ = registerGroup("operator gossip", "Work with the gossip between servers")
	_ = registerGroup("operator gossip keyring", "Manage the keys that encrypt gossip")
)

var _ = register[gossipKeyGenerate](&command{
	name:     "operator gossip keyring generate",
	synopsis: "Print a new gossip key",
	help:     `The key is 32 random bytes in base64. Put it in server.encrypt, or hand it to "install".`,
	local:    true,
})

type gossipKeyGenerate struct{}

func (*gossipKeyGenerate) flags(*flagSet) {}

func (*gossipKeyGenerate) run(c *call, _ []string) error {
	key := make([]byte, 32)
	if _, err := rand.Read(key); err != nil {
		return err
	}
	c.println(base64.StdEncoding.EncodeToString(key))
	return nil
}

var _ = register[gossipKeyList](&command{
	name:     "operator gossip keyring list",
	synopsis: "Print the gossip keys",
	help:     "It asks every living server, and warns of a key that only some have. The keys are secrets.",
})

type gossipKeyList struct{}

func (*gossipKeyList) flags(*flagSet) {}

func (*gossipKeyList) run(c *call, _ []string) error {
	c.println("Gathering installed encryption keys...")
	listed, err := c.client.Agent().ListKeys()
	if err != nil {
		return failf("Error listing gossip keys: %w", err)
	}
	c.println("Key")
	for i, key := range slices.Sorted(maps.Keys(listed.Keys)) {
		c.println(key)
		if have := listed.Keys[key]; have < listed.NumNodes {
			c.warnf("Only %d of %d servers have key number %d.", have, listed.NumNodes, i+1)
		}
	}
	return nil
}

var _ = register[gossipKeyInstall](&command{
	name:     "operator gossip keyring install",
	args:     "<key>",
	synopsis: "Give every server one more gossip key",
	help:     `Servers accept it from then on, and send with it after "use". A server that is down misses it.`,
})

type gossipKeyInstall struct{}

func (*gossipKeyInstall) flags(*flagSet) {}

func (*gossipKeyInstall) run(c *call, args []string) error {
	return changeGossipKeys(c, "Installing new", (*api.Agent).InstallKey, args[0])
}

var _ = register[gossipKeyUse](&command{
	name:     "operator gossip keyring use",
	args:     "<key>",
	synopsis: "Choose the key with which servers encrypt gossip",
	help:     "Every living server must have it already.",
})

type gossipKeyUse struct{}

func (*gossipKeyUse) flags(*flagSet) {}

func (*gossipKeyUse) run(c *call, args []string) error {
	return changeGossipKeys(c, "Changing primary", (*api.Agent).UseKey, args[0])
}

var _ = register[gossipKeyRemove](&command{
	name:     "operator gossip keyring remove",
	args:     "<key>",
	synopsis: "Take a gossip key from every server",
	help:     "The key in use cannot be removed.",
})

type gossipKeyRemove struct{}

func (*gossipKeyRemove) flags(*flagSet) {}

func (*gossipKeyRemove) run(c *call, args []string) error {
	return changeGossipKeys(c, "Removing", (*api.Agent).RemoveKey, args[0])
}

func changeGossipKeys(c *call, doing string, change func(*api.Agent, string) (*api.KeyringResponse, error), key string) error {
	c.printf("%s gossip encryption key...", doing)
	if _, err := change(c.client.Agent(), key); err != nil {
		return failf("Error changing the gossip keys: %w", err)
	}
	return nil
}
