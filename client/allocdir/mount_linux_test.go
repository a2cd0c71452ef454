package allocdir

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/keeper/keepertest"
)

// sharedDir is a mount that propagates, as all do under systemd.
func sharedDir(t *testing.T) string {
	keepertest.NeedRoot(t)
	dir := t.TempDir()
	must.NoError(t, unix.Mount("tmpfs", dir, "tmpfs", 0, ""))
	t.Cleanup(func() { must.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	must.NoError(t, unix.Mount("", dir, "", unix.MS_SHARED, ""))
	return dir
}

func TestNothingGoesThroughAMount(t *testing.T) {
	for _, point := range []string{"t", "t/local", "t/local/a b", "t/local/file", "t/secrets", Data, Shared} {
		t.Run(point, func(t *testing.T) {
			// The volume is on the same file system, and has a mount of its own.
			parent := sharedDir(t)
			volume := filepath.Join(parent, "volume")
			must.NoError(t, os.MkdirAll(volume+"/inner", 0o755))
			must.NoError(t, unix.Mount("tmpfs", volume+"/inner", "tmpfs", 0, ""))
			files := []string{"kept", "inner/kept", "secrets/kept", "local/kept", "data/kept"}
			for _, file := range files {
				must.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(volume, file)), 0o755))
				must.NoError(t, os.WriteFile(filepath.Join(volume, file), []byte("precious"), 0o644))
			}
			mounted := func(id string) Dir {
				dir, source := made(t, parent, id), volume
				must.NoError(t, dir.WritePayload("t", "file", nil))
				must.NoError(t, dir.WritePayload("t", "a b/file", nil))
				if point == "t/local/file" {
					source += "/kept"
				}
				must.NoError(t, unix.Mount(source, dir.Path(point), "", unix.MS_BIND, ""))
				must.NoError(t, unix.Mount("", dir.Path(point), "", unix.MS_PRIVATE, ""))
				must.NoError(t, unix.Mount(source, dir.Path(point), "", unix.MS_BIND|unix.MS_REC, ""))
				return dir
			}
			exported := func(dir Dir) string {
				var archive bytes.Buffer
				must.NoError(t, dir.Export(&archive, []string{"t"}))
				return archive.String()
			}

			removed, old, next := mounted("removed"), mounted("old"), made(t, parent, "next")
			must.StrNotContains(t, exported(removed), "precious")
			must.StrNotContains(t, exported(removed), "kept")
			// This may fail, as long as it deletes nothing of the volume.
			_ = removed.DropSecrets([]string{"t"})
			must.NoError(t, removed.Remove())
			must.DirNotExists(t, string(removed))

			must.NoError(t, next.TakeOver(old, []string{"t"}))
			must.FileExists(t, next.Path("t/local/a b/file"))
			points, err := next.mountPoints()
			must.NoError(t, err)
			must.SliceEmpty(t, points)
			must.NoError(t, old.Remove())
			for _, file := range files {
				must.FileContains(t, filepath.Join(volume, file), "precious")
			}
		})
	}
}

func TestSecretsLiveInMemory(t *testing.T) {
	dir := made(t, sharedDir(t), "a")
	must.NoError(t, dir.MountSecrets("t", 2))
	must.NoError(t, os.WriteFile(dir.Path("t/secrets/key"), make([]byte, 3<<19), 0o600))
	must.ErrorIs(t, os.WriteFile(dir.Path("t/private/key"), make([]byte, 3<<19), 0o600), unix.ENOSPC)

	must.NoError(t, dir.MakeTask("t"))
	must.NoError(t, dir.MountSecrets("t", 2))
	must.FileExists(t, dir.Path("t/secrets/key"))
	points, err := dir.mountPoints()
	must.NoError(t, err)
	must.Eq(t, []string{"t/private", "t/secrets"}, points)

	must.NoError(t, dir.DropSecrets([]string{"t"}))
	must.DirNotExists(t, dir.Path("t/secrets"))
	must.NoError(t, os.Symlink(Local, dir.Path("t/secrets")))
	must.Error(t, dir.MountSecrets("t", 1))
	points, err = dir.mountPoints()
	must.NoError(t, err)
	must.SliceEmpty(t, points)
}
