package operator

import (
	"crypto/rand"
	"encoding/base64"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
)

var gossipKeyGenerateCommand = &cli.Command{
	Name:     "operator gossip keyring generate",
	Synopsis: "Print a new gossip key",
	Help:     `The key is 32 random bytes in base64. Put it in server.encrypt, or hand it to "install".`,
	Local:    true,
	New:      func() cli.Runner { return new(gossipKeyGenerate) },
}

type gossipKeyGenerate struct{}

func (*gossipKeyGenerate) Flags(*cli.FlagSet) {}

func (*gossipKeyGenerate) Run(c *cli.Call, _ []string) error {
	key := make([]byte, 32)
	if _, err := rand.Read(key); err != nil {
		return err
	}
	c.Println(base64.StdEncoding.EncodeToString(key))
	return nil
}

var gossipKeyListCommand = &cli.Command{
	Name:     "operator gossip keyring list",
	Synopsis: "Print the gossip keys",
	Help:     "It asks every living server, and warns of a key that only some have. The keys are secrets.",
	New:      func() cli.Runner { return new(gossipKeyList) },
}

type gossipKeyList struct{}

func (*gossipKeyList) Flags(*cli.FlagSet) {}

func (*gossipKeyList) Run(c *cli.Call, _ []string) error {
	c.Println("Gathering installed encryption keys...")
	listed, err := c.Client.Agent().ListKeys()
	if err != nil {
		return cli.Failf("Error listing gossip keys: %w", err)
	}
	c.Println("Key")
	for i, key := range slices.Sorted(maps.Keys(listed.Keys)) {
		c.Println(key)
		if have := listed.Keys[key]; have < listed.NumNodes {
			c.Warnf("Only %d of %d servers have key number %d.", have, listed.NumNodes, i+1)
		}
	}
	return nil
}

var gossipKeyInstallCommand = &cli.Command{
	Name:     "operator gossip keyring install",
	Args:     "<key>",
	Synopsis: "Give every server one more gossip key",
	Help:     `Servers accept it from then on, and send with it after "use". A server that is down misses it.`,
	New:      func() cli.Runner { return new(gossipKeyInstall) },
}

type gossipKeyInstall struct{}

func (*gossipKeyInstall) Flags(*cli.FlagSet) {}

func (*gossipKeyInstall) Run(c *cli.Call, args []string) error {
	return changeGossipKeys(c, "Installing new", (*api.Agent).InstallKey, args[0])
}

var gossipKeyUseCommand = &cli.Command{
	Name:     "operator gossip keyring use",
	Args:     "<key>",
	Synopsis: "Choose the key with which servers encrypt gossip",
	Help:     "Every living server must have it already.",
	New:      func() cli.Runner { return new(gossipKeyUse) },
}

type gossipKeyUse struct{}

func (*gossipKeyUse) Flags(*cli.FlagSet) {}

func (*gossipKeyUse) Run(c *cli.Call, args []string) error {
	return changeGossipKeys(c, "Changing primary", (*api.Agent).UseKey, args[0])
}

var gossipKeyRemoveCommand = &cli.Command{
	Name:     "operator gossip keyring remove",
	Args:     "<key>",
	Synopsis: "Take a gossip key from every server",
	Help:     "The key in use cannot be removed.",
	New:      func() cli.Runner { return new(gossipKeyRemove) },
}

type gossipKeyRemove struct{}

func (*gossipKeyRemove) Flags(*cli.FlagSet) {}

func (*gossipKeyRemove) Run(c *cli.Call, args []string) error {
	return changeGossipKeys(c, "Removing", (*api.Agent).RemoveKey, args[0])
}

func changeGossipKeys(c *cli.Call, doing string, change func(*api.Agent, string) (*api.KeyringResponse, error), key string) error {
	c.Printf("%s gossip encryption key...", doing)
	if _, err := change(c.Client.Agent(), key); err != nil {
		return cli.Failf("Error changing the gossip keys: %w", err)
	}
	return nil
}
