package command

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

var (
	_ = registerGroup("operator root", "Work with the cluster's root keys")
	_ = registerGroup("operator root keyring", "Manage the keys that encrypt variables and sign identities")
)

var _ = register[rootKeyList](&command{
	name:     "operator root keyring list",
	synopsis: "List the root keys",
	help:     "It shows no key material. New variables and identities use the key that is active.",
})

type rootKeyList struct{}

func (*rootKeyList) flags(f *flagSet) { f.verbose() }

func (*rootKeyList) run(c *call, _ []string) error {
	keys, _, err := c.client.Keyring().List(c.query(""))
	if err != nil {
		return failf("Error listing root keys: %w", err)
	}
	slices.SortFunc(keys, func(a, b *api.RootKeyMeta) int { return cmp.Compare(a.CreateTime, b.CreateTime) })
	printRootKeys(c, keys...)
	return nil
}

func printRootKeys(c *call, keys ...*api.RootKeyMeta) {
	table := format.NewTable("Key|State|Create Time|Publish Time")
	for _, key := range keys {
		published := "<none>"
		if key.PublishTime > 0 {
			published = timestamp(key.PublishTime)
		}
		table.Row(c.id(key.KeyID), key.State, timestamp(key.CreateTime), published)
	}
	c.println(table.String())
}

var _ = register[rootKeyRotate](&command{
	name:     "operator root keyring rotate",
	synopsis: "Make a new root key",
	help: `Give -now or -prepublish. Vault, Consul and others keep copies of the public keys, so
		-prepublish is the safe choice, and -now the one for a key that has leaked. Older keys
		stay as long as a variable or an identity needs them.`,
})

type rootKeyRotate struct {
	full, now  bool
	prepublish time.Duration
}

func (o *rootKeyRotate) flags(f *flagSet) {
	f.bool(&o.now, "now", "Use the new key at once.")
	f.duration(&o.prepublish, "prepublish=<duration>", "Publish the new key now, and use it after this long.")
	f.bool(&o.full, "full", "Also encrypt every variable anew with it. The leader does that after this command returns.")
	f.verbose()
}

func (o *rootKeyRotate) run(c *call, _ []string) error {
	if o.now == (o.prepublish > 0) {
		return usagef(`One of "-now" or "-prepublish" must be used.`)
	}
	options := &api.KeyringRotateOptions{Full: o.full}
	if !o.now {
		options.PublishTime = time.Now().Add(o.prepublish).UnixNano()
	}
	key, _, err := c.client.Keyring().Rotate(options, c.write(""))
	if err != nil {
		return failf("Error rotating the root key: %w", err)
	}
	printRootKeys(c, key)
	return nil
}

var _ = register[rootKeyRemove](&command{
	name:     "operator root keyring remove",
	args:     "<key>",
	synopsis: "Remove a root key",
	help:     "The key is named by its ID, or by at least the first 8 characters of that. It must not be active, and nothing may need it.",
})

type rootKeyRemove struct{ force bool }

func (o *rootKeyRemove) flags(f *flagSet) {
	f.bool(&o.force, "force", "Remove a key that is in use. Its identities become invalid. Drover's servers first move its variables to the active key.")
}

func (o *rootKeyRemove) run(c *call, args []string) error {
	id := args[0]
	// Whoever gives the whole ID needs no right to list keys.
	if len(id) >= len("12345678") && strings.Count(id, "-") < 4 {
		keys, _, err := c.client.Keyring().List(c.query(""))
		if err != nil {
			return failf("Error listing root keys: %w", err)
		}
		if keys = slices.DeleteFunc(keys, func(k *api.RootKeyMeta) bool { return !strings.HasPrefix(k.KeyID, id) }); len(keys) == 1 {
			id = keys[0].KeyID
		}
	}
	if _, err := c.client.Keyring().Delete(&api.KeyringDeleteOptions{KeyID: id, Force: o.force}, c.write("")); err != nil {
		return failf("Error removing the root key: %w", err)
	}
	c.printf("Removed encryption key %s", id)
	return nil
}
