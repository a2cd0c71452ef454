package artifact

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"
)

// installIn installs a download as local/app of the directory.
func installIn(t *testing.T, dir, name, mode string, content []byte) error {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }))
	defer server.Close()
	r := request{Source: server.URL + "/" + name, Mode: mode, Stage: t.TempDir()}
	must.NoError(t, r.download(t.Context()))
	return target{dir: dir, path: "local/app"}.install(t.Context(), r.Stage, "")
}

func TestModesAreThoseInTheArchive(t *testing.T) {
	modeOf := func(dir, name string) fs.FileMode {
		info, err := os.Stat(filepath.Join(dir, "local/app", name))
		must.NoError(t, err)
		return info.Mode()
	}
	modes := map[string]fs.FileMode{"group": 0o664, "all": 0o777, "own": 0o600, "shared/": fs.ModeDir | 0o775, "tmp/": fs.ModeDir | fs.ModeSticky | 0o777}
	var tarred, zipped bytes.Buffer
	tarOut, zipOut := tar.NewWriter(&tarred), zip.NewWriter(&zipped)
	for name, mode := range modes {
		entry := &zip.FileHeader{Name: name}
		entry.SetMode(mode | fs.ModeSetgid)
		_, err := zipOut.CreateHeader(entry)
		must.NoError(t, err)
		header, err := tar.FileInfoHeader(entry.FileInfo(), "")
		must.NoError(t, err)
		must.NoError(t, tarOut.WriteHeader(header))
	}
	_, err := zipOut.Create("from-windows/")
	must.NoError(t, err)
	must.Close(t, tarOut)
	must.Close(t, zipOut)
	for name, content := range map[string][]byte{"a.tar": tarred.Bytes(), "a.zip": zipped.Bytes()} {
		dir := t.TempDir()
		must.NoError(t, installIn(t, dir, name, "any", content))
		for entry, want := range modes {
			must.Eq(t, want, modeOf(dir, entry), must.Sprint(name, " ", entry))
		}
		if name == "a.zip" {
			must.Eq(t, fs.ModeDir|0o755, modeOf(dir, "from-windows"))
		}
	}

	dir := t.TempDir()
	must.NoError(t, installIn(t, dir, "one.gz", "file", compress(t, "tgz", []byte("text"))))
	must.Eq(t, 0o644, modeOf(dir, "."))
}

func TestLaterArtifactCannotTurnAnEarlierLinkOutwards(t *testing.T) {
	first := pack(t, "tar", "a/b/c/", "a/b/other/", "x/y/deep -> ../../a/b/c", "l -> x/y/deep/../../..", "plain -> x/y/deep")
	dir := t.TempDir()
	must.NoError(t, os.Symlink("/", filepath.Join(dir, "made-by-a-task")))
	must.NoError(t, installIn(t, dir, "a.tar", "any", first))
	must.NoError(t, installIn(t, dir, "a.tar", "any", pack(t, "tar", "x/y/deep -> ../../a/b/other")))
	must.DirExists(t, filepath.Join(dir, "local/app/l/a"))

	err := installIn(t, dir, "a.tar", "any", pack(t, "tar", "x/y/deep -> ../.."))
	must.ErrorContains(t, err, `link "local/app/l"`)
	for name, stays := range map[string]bool{"local/app/l": false, "local/app/plain": true, "made-by-a-task": true} {
		_, err := os.Lstat(filepath.Join(dir, name))
		must.Eq(t, stays, err == nil, must.Sprint(name))
	}
}
