package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kubernetes-csi/csi-test/v5/pkg/sanity"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/csiplugin/shared"
	"github.com/drover/drover/regression/harness"
)

// The sandbox keeps the plugin's mounts off the machine.
func TestMain(m *testing.M) { harness.Isolate(m.Run) }

// The plugin is a fair judge of others only if it follows the specification itself.
func TestSanity(t *testing.T) {
	dir := t.TempDir()
	p := &plugin{Settings: shared.Settings{Storage: dir, Type: "monolith", Node: "here", Zone: "a"}}
	server, err := p.listen(filepath.Join(dir, "csi.sock"))
	must.NoError(t, err)
	defer server.Stop()

	config := sanity.NewTestConfig()
	config.Address = "unix://" + filepath.Join(dir, "csi.sock")
	config.TargetPath, config.StagingPath = filepath.Join(dir, "target"), filepath.Join(dir, "staging")
	config.IdempotentCount = 2
	sanity.Test(t, config)

	journal, err := shared.Read(dir)
	must.NoError(t, err)
	for _, method := range []string{"CreateSnapshot", "ControllerExpandVolume", "ControllerUnpublishVolume", "NodeExpandVolume", "NodeUnstageVolume"} {
		must.SliceNotEmpty(t, journal.Done(method), must.Sprint(method))
	}
	_, err = os.Stat(config.StagingPath)
	must.ErrorIs(t, err, os.ErrNotExist)
}
