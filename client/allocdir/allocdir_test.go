package allocdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"
)

func made(t *testing.T, parent, id string) Dir {
	dir := For(parent, id)
	for range 2 {
		must.NoError(t, dir.Make())
		must.NoError(t, dir.MakeTask("t"))
	}
	return dir
}

func TestLayout(t *testing.T) {
	dir := made(t, t.TempDir(), "a")
	for path, mode := range map[string]fs.FileMode{
		".": 0o755, "alloc": 0o777, Data: 0o777, Logs: 0o777, "alloc/tmp": 0o777,
		"t": 0o777, "t/local": 0o777, "t/secrets": 0o777, "t/private": 0o777, "t/tmp": 0o777 | fs.ModeSticky,
	} {
		must.DirMode(t, dir.Path(path), mode|fs.ModeDir)
	}
}

func TestLinksLeadNowhere(t *testing.T) {
	parent, outside := t.TempDir(), t.TempDir()
	kept := filepath.Join(outside, Secrets)
	must.NoError(t, os.WriteFile(kept, []byte("kept"), 0o600))
	must.NoError(t, os.Chmod(outside, 0o700))
	for _, path := range []string{"t", "t/local", "t/secrets", Data, Shared} {
		old, next := made(t, parent, "old"), made(t, parent, "next")
		must.NoError(t, os.RemoveAll(old.Path(path)))
		must.NoError(t, os.Symlink(outside, old.Path(path)))
		// These two may fail, as long as they touch nothing outside.
		_, _ = old.MakeTask("t"), old.WritePayload("t", Secrets, []byte("lost"))
		must.NoError(t, next.TakeOver(old, []string{"t"}))
		must.NoError(t, old.DropSecrets([]string{"t"}))
		must.NoError(t, old.Remove())
		must.NoError(t, next.Remove())
		must.FileContains(t, kept, "kept")
		must.DirMode(t, outside, 0o700|fs.ModeDir)
	}
}

func TestTakeOverCanBeRepeated(t *testing.T) {
	parent := t.TempDir()
	old, next := made(t, parent, "old"), For(parent, "next")
	must.NoError(t, old.WritePayload("t", "file", []byte("data")))
	must.NoError(t, next.Make())
	for range 2 {
		must.NoError(t, next.TakeOver(old, []string{"t", "added"}))
		must.FileContains(t, next.Path("t/local/file"), "data")
	}
}

func TestRemoveReadOnlyTree(t *testing.T) {
	dir := made(t, t.TempDir(), "a")
	must.NoError(t, dir.WritePayload("t", "cache/file", nil))
	must.NoError(t, os.Chmod(dir.Path("t/local/cache"), 0o500))
	for range 2 {
		must.NoError(t, dir.Remove())
	}
	must.DirNotExists(t, string(dir))
}
