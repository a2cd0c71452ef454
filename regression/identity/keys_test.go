package identity

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const secret = "correct-horse-battery-staple"

// awaitReadable has the server decrypt each variable by itself.
func awaitReadable(c *harness.Cluster, server *harness.Agent, paths ...string) {
	for _, path := range paths {
		c.Await(fmt.Sprintf("%s to read %s", server.Name, path), func() bool {
			items, _, err := server.API().Variables().GetVariableItems(path, &api.QueryOptions{AllowStale: true})
			return err == nil && items["k"] == secret
		})
	}
}

// holds reports whether a file below the directory has the text, as it is or in base64.
func holds(t *testing.T, dir, text string) (found bool) {
	t.Helper()
	forms := [][]byte{[]byte(text)}
	for shift := range 3 {
		encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(" ", shift) + text))
		forms = append(forms, []byte(encoded[4:len(encoded)-4]))
	}
	must.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		found = found || slices.ContainsFunc(forms, func(form []byte) bool { return bytes.Contains(content, form) })
		return err
	}))
	return found
}

func TestVariablesOutliveLeadersKeysAndTheCluster(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3, ServerConfig: `autopilot {
		last_contact_threshold = "5s"
		cleanup_dead_servers   = false
	}`})
	c.Await("three voters", func() bool {
		raft, err := c.API().Operator().RaftGetConfiguration(nil)
		return err == nil && len(raft.Servers) == 3 && !slices.ContainsFunc(raft.Servers, func(s *api.RaftServer) bool { return !s.Voter })
	})
	put(t, c, "under/the/first/key", secret)
	first := keysIn(t, c, api.RootKeyStateActive)[0]
	locked, _, err := c.API().Variables().AcquireLock(&api.Variable{Path: "lock", Lock: &api.VariableLock{TTL: "1h"}}, nil)
	must.NoError(t, err)

	former := c.Leader()
	former.Kill()
	c.Await("the new leader to renew the lock", func() bool {
		_, _, err := c.API().Variables().RenewLock(locked, nil)
		return err == nil
	})
	_, _, err = c.API().Variables().AcquireLock(&api.Variable{Path: "lock"}, nil)
	must.ErrorContains(t, err, "409")

	c.MustRun("operator", "root", "keyring", "rotate", "-now")
	put(t, c, "second", secret)
	mustFail(t, c.Run("operator", "root", "keyring", "remove", first), "root key in use")
	c.MustRun("operator", "root", "keyring", "rotate", "-now", "-full")
	awaitKey(t, c, first, api.RootKeyStateInactive)
	c.MustRun("operator", "root", "keyring", "remove", first)

	third := keysIn(t, c, api.RootKeyStateActive)[0]
	mustFail(t, c.Run("operator", "root", "keyring", "remove", "-force", third), "active root key")
	c.MustRun("operator", "root", "keyring", "rotate", "-now")
	c.MustRun("operator", "root", "keyring", "remove", "-force", third)
	put(t, c, "last", secret)
	c.MustRun("operator", "snapshot", "save", "backup.snap")

	paths := []string{"under/the/first/key", "second", "last"}
	// With an empty disk, it joins as a server that has never seen a key.
	must.NoError(t, os.RemoveAll(former.DataDir()))
	former.Start()
	for _, server := range c.Servers() {
		awaitReadable(c, server, paths...)
	}
	for _, server := range c.Servers() {
		server.Kill()
		must.True(t, holds(t, server.DataDir(), paths[0]), must.Sprint("the search finds what is not encrypted"))
		must.False(t, holds(t, server.Dir, secret))
	}

	fresh := harness.Start(t, harness.Layout{Servers: 2})
	put(t, fresh, "under/another/clusters/key", "x")
	fresh.MustRun("operator", "snapshot", "restore", filepath.Join(c.Dir, "backup.snap"))
	fresh.Await("a write after the restore", func() bool { return fresh.Run("var", "put", "-force", "restored", "k="+secret).Code == 0 })
	for _, server := range fresh.Servers() {
		awaitReadable(fresh, server, append(paths, "restored")...)
		server.Pause()
		must.False(t, holds(t, server.Dir, secret))
		server.Resume()
	}
}

func TestKeysRotateByThemselvesAndStayWhileNeeded(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Dev: true, Config: `
		keyring "aead" { active = true }
		server {
			root_key_rotation_threshold = "2s"
			root_key_gc_threshold       = "1ms"
			root_key_gc_interval        = "50ms"
		}`})
	put(t, c, "old", secret)
	var needed, second string
	c.Await("a later key to be collected", func() bool {
		keys, _, err := c.API().Keyring().List(nil)
		must.NoError(t, err)
		slices.SortFunc(keys, func(a, b *api.RootKeyMeta) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) })
		needed = keys[0].KeyID
		if len(keys) > 1 {
			second = cmp.Or(second, keys[1].KeyID)
		}
		return len(keys) > 1 && keys[1].KeyID != second
	})
	awaitReadable(c, c.Server(), "old")
	c.MustRun("var", "purge", "old")
	c.Await("the first key to be collected", func() bool { return !slices.Contains(keysIn(t, c, api.RootKeyStateInactive), needed) })
}

func TestAKMSProviderIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Layout{Dev: true})
	result := c.Run("config", "validate", c.File("kms.hcl", `keyring "awskms" { kms_key_id = "x" }`))
	must.Eq(t, 1, result.Code)
	must.StrContains(t, result.Output(), `without the protection of "awskms"`)
}
