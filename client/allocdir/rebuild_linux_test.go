package allocdir

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

func TestEmbedFillsOnlyGaps(t *testing.T) {
	host, own, outside := t.TempDir(), t.TempDir(), t.TempDir()
	write := func(dir, name, text string) {
		must.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	for _, name := range []string{"lib/missing", "own", "mounted", "led/away", "allocs/other"} {
		write(host, name, "host")
	}
	must.NoError(t, os.Symlink("lib/missing", filepath.Join(host, "link")))
	write(own, "etc/own", "task")
	write(own, "etc/mounted", "")
	must.NoError(t, os.Symlink(outside, filepath.Join(own, "etc/led")))
	allocs, err := os.Stat(filepath.Join(host, "allocs"))
	must.NoError(t, err)
	root, err := os.OpenRoot(own)
	must.NoError(t, err)
	defer root.Close()

	for range 2 {
		must.NoError(t, embedAt(root, "etc", host, allocs))
	}
	for name, text := range map[string]string{"lib/missing": "host", "link": "host", "mounted": "host", "own": "task"} {
		test.FileContains(t, filepath.Join(own, "etc", name), text)
	}
	test.FileContains(t, filepath.Join(host, "own"), "host")
	test.FileNotExists(t, filepath.Join(outside, "away"))
	test.DirNotExists(t, filepath.Join(own, "etc/allocs"))

	info, err := os.Stat(filepath.Join(host, "own"))
	must.NoError(t, err)
	must.NoError(t, copyTo(filepath.Join(own, "copy"), filepath.Join(host, "own"), info))
	test.FileContains(t, filepath.Join(own, "copy"), "host")
	test.FileMode(t, filepath.Join(own, "copy"), info.Mode())
}
