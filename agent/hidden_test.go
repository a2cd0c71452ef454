package agent

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent/config"
)

func TestSecretPaths(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	must.NoError(t, os.Mkdir("conf", 0o755))
	must.NoError(t, os.WriteFile("conf/a.hcl", []byte(`consul { key_file = "consul.pem" }`), 0o644))
	must.NoError(t, os.WriteFile("first.pem", nil, 0o600))
	must.NoError(t, os.Symlink("first.pem", "consul.pem"))
	c, _, err := config.FromArgs([]string{"-dev", "-config", "conf"})
	must.NoError(t, err)
	c.TLS.KeyFile, c.Folders = "/keys/agent.pem", append(c.Folders, "/etc/")
	paths := c.SecretPaths("/state")
	must.SliceContainsSubset(t, paths, []string{filepath.Join(dir, "conf"), filepath.Join(dir, "conf/a.hcl"), filepath.Join(dir, "consul.pem"), "/keys/agent.pem", "/state"})
	first, err := filepath.EvalSymlinks(filepath.Join(dir, "first.pem"))
	must.NoError(t, err)
	must.SliceContains(t, paths, first)
	must.SliceNotContains(t, paths, "/etc")
	must.SliceNotContains(t, paths, dir)
}
