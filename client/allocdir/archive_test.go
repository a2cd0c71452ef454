package allocdir_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/allocdir"
)

func exported(t *testing.T) []byte {
	outside := filepath.Join(t.TempDir(), "outside")
	must.NoError(t, os.WriteFile(outside, []byte("host secret"), 0o600))
	from := allocdir.For(t.TempDir(), "from")
	t.Cleanup(func() { must.NoError(t, from.Remove()) })
	must.NoError(t, from.Make())
	must.NoError(t, from.MakeTask("web"))
	must.NoError(t, os.Mkdir(from.Path("alloc/data/db"), 0o755))
	for _, name := range []string{"alloc/data/db/rows", "web/local/cache", "web/secrets/token", "alloc/logs/web.stdout.0"} {
		must.NoError(t, os.WriteFile(from.Path(name), []byte(name), 0o640))
	}
	must.NoError(t, os.Chmod(from.Path("web/local/cache"), 0o755|fs.ModeSetuid))
	must.NoError(t, os.Chmod(from.Path("alloc/data/db"), 0o555))
	must.NoError(t, os.Symlink(outside, from.Path("alloc/data/link")))

	var archive bytes.Buffer
	must.NoError(t, from.Export(&archive, []string{"web", "never-started"}))
	return archive.Bytes()
}

func TestExportCarriesDataAndNothingElse(t *testing.T) {
	archive := exported(t)
	must.False(t, bytes.Contains(archive, []byte("host secret")))

	to := allocdir.For(t.TempDir(), "to")
	t.Cleanup(func() { must.NoError(t, to.Remove()) })
	must.NoError(t, to.Import(bytes.NewReader(archive)))
	must.FileContains(t, to.Path("alloc/data/db/rows"), "alloc/data/db/rows")
	must.FileMode(t, to.Path("web/local/cache"), 0o755)
	must.FileMode(t, to.Path("alloc/data/db"), fs.ModeDir|0o555)
	must.DirNotExists(t, to.Path("web/secrets"))
	must.DirNotExists(t, to.Path("alloc/logs"))
	target, err := os.Readlink(to.Path("alloc/data/link"))
	must.NoError(t, err)
	must.Eq(t, "outside", filepath.Base(target))
}

func TestImportNoticesEveryCut(t *testing.T) {
	const block = 512
	archive := exported(t)
	to := allocdir.For(t.TempDir(), "to")
	// The last three blocks are the marker and tar's own ending.
	for size := 0; size <= len(archive)-3*block; size += block {
		must.Error(t, to.Import(bytes.NewReader(archive[:size])))
	}
}

func TestImportStaysInside(t *testing.T) {
	parent := t.TempDir()
	for _, entries := range [][]tar.Header{
		{{Name: "../escaped"}},
		{{Name: "link", Typeflag: tar.TypeSymlink, Linkname: parent}, {Name: "link/escaped"}},
	} {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		for _, entry := range entries {
			must.NoError(t, writer.WriteHeader(&entry))
		}
		must.NoError(t, writer.Close())
		must.ErrorContains(t, allocdir.For(parent, "to").Import(&archive), "escapes")
		must.FileNotExists(t, filepath.Join(parent, "escaped"))
	}
}

func TestDiskKeepsItsOwnersAndModes(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	parent := t.TempDir()
	from, fetched, to := allocdir.For(parent, "from"), allocdir.For(parent, "fetched"), allocdir.For(parent, "to")
	must.NoError(t, errors.Join(from.Make(), to.Make(), os.Mkdir(from.Path("alloc/data/db"), 0o700), os.WriteFile(from.Path("alloc/data/db/rows"), nil, 0o600)))
	modes := map[string]fs.FileMode{"alloc/data": fs.ModeDir | 0o750, "alloc/data/db": fs.ModeDir | 0o770, "alloc/data/db/rows": 0o660}
	for name, mode := range modes {
		must.NoError(t, errors.Join(os.Chown(from.Path(name), 1234, 5678), os.Chmod(from.Path(name), mode)))
	}
	var archive bytes.Buffer
	must.NoError(t, errors.Join(from.Export(&archive, nil), fetched.Import(&archive), to.TakeOver(fetched, nil)))
	for name, mode := range modes {
		info, err := os.Stat(to.Path(name))
		must.NoError(t, err)
		header, err := tar.FileInfoHeader(info, "")
		must.NoError(t, err)
		must.Eq(t, mode, info.Mode())
		must.Eq(t, []int{1234, 5678}, []int{header.Uid, header.Gid})
	}
}
