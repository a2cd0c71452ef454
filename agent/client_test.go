package agent

import (
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client/store"
)

func TestStateInUseIsRefusedBeforeItsKeeperIsReached(t *testing.T) {
	var settings config.Config
	settings.Client.StateDir, settings.Client.AllocDir = t.TempDir(), t.TempDir()
	held, err := store.Open(settings.Client.StateDir, false)
	must.NoError(t, err)
	defer held.Close()

	second := &agent{config: &settings, logger: hclog.NewInterceptLogger(nil)}
	must.ErrorContains(t, second.startClient(nil, ""), "another agent is using")
	must.DirNotExists(t, filepath.Join(settings.Client.StateDir, "keeper"))
}
