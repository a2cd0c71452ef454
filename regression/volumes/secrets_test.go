package volumes

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestSecretsAreOnNoDisk(t *testing.T) {
	c, storage := start(t, harness.CSISettings{Type: "monolith", Durable: true})
	c.MustRun("volume", "create", storage.VolumeFile("db", writer, hiddenParts))
	c.Submit(user(c, "web"))
	c.AwaitEvent("web", harness.Started)
	for _, method := range []string{"ControllerPublishVolume", "NodeStageVolume", "NodePublishVolume"} {
		must.StrContains(t, storage.Journal().Begun(method)[0].Request, "hunter2")
		must.StrContains(t, storage.Journal().Begun(method)[0].Request, "key=sesame")
	}
	prints(t, c.Run("volume", "status", "-json", "db"), 0, "[REDACTED]")

	c.MustRun("operator", "snapshot", "save", "backup.snap")
	packed, err := os.ReadFile(filepath.Join(c.Dir, "backup.snap"))
	must.NoError(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	must.NoError(t, err)
	files := map[string][]byte{"the log": []byte(c.Server().Log())}
	files["the snapshot"], err = io.ReadAll(unpacker)
	must.NoError(t, err)
	must.StrContains(t, string(files["the snapshot"]), "vol-db")
	must.NoError(t, filepath.WalkDir(c.Server().DataDir(), func(path string, entry fs.DirEntry, _ error) error {
		if entry.Type().IsRegular() {
			files[path], _ = os.ReadFile(path) // a temporary file may have gone
		}
		return nil
	}))
	must.MapContainsKey(t, files, filepath.Join(c.Server().DataDir(), "server/raft/log/last-index"))
	for name, content := range files {
		must.False(t, bytes.Contains(content, []byte("hunter2")) || bytes.Contains(content, []byte("sesame")), must.Sprint(name))
	}
}
