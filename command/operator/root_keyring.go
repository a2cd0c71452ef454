package operator

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

var rootKeyListCommand = &cli.Command{
	Name:     "operator root keyring list",
	Synopsis: "List the root keys",
	Help:     "It shows no key material. New variables and identities use the key that is active.",
	New:      func() cli.Runner { return new(rootKeyList) },
}

type rootKeyList struct{}

func (*rootKeyList) Flags(f *cli.FlagSet) { f.Verbose() }

func (*rootKeyList) Run(c *cli.Call, _ []string) error {
	keys, _, err := c.Client.Keyring().List(c.Query(""))
	if err != nil {
		return cli.Failf("Error listing root keys: %w", err)
	}
	slices.SortFunc(keys, func(a, b *api.RootKeyMeta) int { return cmp.Compare(a.CreateTime, b.CreateTime) })
	printRootKeys(c, keys...)
	return nil
}

func printRootKeys(c *cli.Call, keys ...*api.RootKeyMeta) {
	table := format.NewTable("Key|State|Create Time|Publish Time")
	for _, key := range keys {
		published := "<none>"
		if key.PublishTime > 0 {
			published = format.Timestamp(key.PublishTime)
		}
		table.Row(c.ID(key.KeyID), key.State, format.Timestamp(key.CreateTime), published)
	}
	c.Println(table.String())
}

var rootKeyRotateCommand = &cli.Command{
	Name:     "operator root keyring rotate",
	Synopsis: "Make a new root key",
	Help: `Give -now or -prepublish. Vault, Consul and others keep copies of the public keys, so
		-prepublish is the safe choice, and -now the one for a key that has leaked. Older keys
		stay as long as a variable or an identity needs them.`,
	New: func() cli.Runner { return new(rootKeyRotate) },
}

type rootKeyRotate struct {
	full, now  bool
	prepublish time.Duration
}

func (o *rootKeyRotate) Flags(f *cli.FlagSet) {
	f.Bool(&o.now, "now", "Use the new key at once.")
	f.Duration(&o.prepublish, "prepublish=<duration>", "Publish the new key now, and use it after this long.")
	f.Bool(&o.full, "full", "Also encrypt every variable anew with it. The leader does that after this command returns.")
	f.Verbose()
}

func (o *rootKeyRotate) Run(c *cli.Call, _ []string) error {
	if o.now == (o.prepublish > 0) {
		return cli.Usagef(`One of "-now" or "-prepublish" must be used.`)
	}
	options := &api.KeyringRotateOptions{Full: o.full}
	if !o.now {
		options.PublishTime = time.Now().Add(o.prepublish).UnixNano()
	}
	key, _, err := c.Client.Keyring().Rotate(options, c.Write(""))
	if err != nil {
		return cli.Failf("Error rotating the root key: %w", err)
	}
	printRootKeys(c, key)
	return nil
}

var rootKeyRemoveCommand = &cli.Command{
	Name:     "operator root keyring remove",
	Args:     "<key>",
	Synopsis: "Remove a root key",
	Help:     "The key is named by its ID, or by at least the first 8 characters of that. It must not be active, and nothing may need it.",
	New:      func() cli.Runner { return new(rootKeyRemove) },
}

type rootKeyRemove struct{ force bool }

func (o *rootKeyRemove) Flags(f *cli.FlagSet) {
	f.Bool(&o.force, "force", "Remove a key that is in use. Its identities become invalid. Drover's servers first move its variables to the active key.")
}

func (o *rootKeyRemove) Run(c *cli.Call, args []string) error {
	id := args[0]
	// Only a prefix is looked up, so a whole ID needs no permission to list keys.
	if len(id) >= len("12345678") && strings.Count(id, "-") < 4 {
		keys, _, err := c.Client.Keyring().List(c.Query(""))
		if err != nil {
			return cli.Failf("Error listing root keys: %w", err)
		}
		if keys = slices.DeleteFunc(keys, func(k *api.RootKeyMeta) bool { return !strings.HasPrefix(k.KeyID, id) }); len(keys) == 1 {
			id = keys[0].KeyID
		}
	}
	if _, err := c.Client.Keyring().Delete(&api.KeyringDeleteOptions{KeyID: id, Force: o.force}, c.Write("")); err != nil {
		return cli.Failf("Error removing the root key: %w", err)
	}
	c.Printf("Removed encryption key %s", id)
	return nil
}
