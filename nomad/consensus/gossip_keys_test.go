package consensus

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/serf/serf"
	"github.com/shoenig/test/must"
)

func TestTheKeyringFileOutlastsTheConfiguredKey(t *testing.T) {
	dir, key := t.TempDir(), bytes.Repeat([]byte{1}, 32)
	load := func(configured []byte) (*serf.Config, error) {
		settings := serf.DefaultConfig()
		return settings, loadKeyring(&Replica{config: Config{Dir: dir, Gossip: &GossipConfig{Key: configured}}, logger: hclog.NewNullLogger()}, settings)
	}
	for _, configured := range [][]byte{nil, key} {
		settings, err := load(configured)
		must.NoError(t, err)
		must.Eq(t, configured, settings.MemberlistConfig.SecretKey)
	}
	for _, configured := range [][]byte{nil, bytes.Repeat([]byte{2}, 32)} {
		settings, err := load(configured)
		must.NoError(t, err)
		must.Nil(t, settings.MemberlistConfig.SecretKey)
		must.Eq(t, [][]byte{key}, settings.MemberlistConfig.Keyring.GetKeys())
	}
	for _, damaged := range []string{"", "[]", `[""]`, `["c2hvcnQ="]`, `["AQEB`} {
		must.NoError(t, os.WriteFile(filepath.Join(dir, keyringFile), []byte(damaged), 0o600))
		_, err := load(key)
		must.ErrorContains(t, err, "is not a list of gossip keys", must.Sprint(damaged))
	}
}
