package artifact

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/shoenig/test/must"
	"github.com/ulikunitz/xz"
)

// pack takes entries such as "dir/", "name content", "name -> target", "name => hard link's target" and "name |" for a pipe.
// Each asks for the set-user-ID and set-group-ID bits.
func pack(t *testing.T, ending string, entries ...string) []byte {
	var packed bytes.Buffer
	var headers []*tar.Header
	var contents []string
	for _, entry := range entries {
		name, rest, _ := strings.Cut(entry, " ")
		h := &tar.Header{Name: name, Mode: 0o6750}
		switch kind, target, _ := strings.Cut(rest, " "); {
		case strings.HasSuffix(name, "/"):
			h.Typeflag = tar.TypeDir
		case kind == "->":
			h.Typeflag, h.Linkname, rest = tar.TypeSymlink, target, target
		case kind == "=>":
			h.Typeflag, h.Linkname = tar.TypeLink, target
		case kind == "|":
			h.Typeflag = tar.TypeFifo
		default:
			h.Size = int64(len(rest))
		}
		headers, contents = append(headers, h), append(contents, rest)
	}
	if ending == "zip" {
		out := zip.NewWriter(&packed)
		for i, h := range headers {
			header := &zip.FileHeader{Name: h.Name}
			header.SetMode(h.FileInfo().Mode())
			file, err := out.CreateHeader(header)
			must.NoError(t, err)
			_, err = io.WriteString(file, contents[i])
			must.NoError(t, err)
		}
		must.NoError(t, out.Close())
		return packed.Bytes()
	}
	out := tar.NewWriter(&packed)
	for i, h := range headers {
		must.NoError(t, out.WriteHeader(h))
		_, err := io.WriteString(out, contents[i][:h.Size])
		must.NoError(t, err)
	}
	must.NoError(t, out.Close())
	return compress(t, ending, packed.Bytes())
}

func compress(t *testing.T, ending string, plain []byte) []byte {
	var packed bytes.Buffer
	var out io.WriteCloser
	var err error
	switch ending {
	case "tar":
		return plain
	case "tgz":
		out = gzip.NewWriter(&packed)
	case "tar.xz":
		out, err = xz.NewWriter(&packed)
	case "tar.zst":
		out, err = zstd.NewWriter(&packed)
	}
	must.NoError(t, err)
	_, err = out.Write(plain)
	must.NoError(t, err)
	must.NoError(t, out.Close())
	return packed.Bytes()
}

// fetch installs an archive, which it gets through a redirect, and returns its destination.
func fetch(t *testing.T, r request, to target, ending string, entries ...string) (string, error) {
	archive := pack(t, ending, entries...)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/moved" {
			http.Redirect(w, r, "/moved", http.StatusFound)
			return
		}
		_, _ = w.Write(archive)
	}))
	defer server.Close()
	r.Source, r.Stage, to.dir, to.path = server.URL+"/a."+ending, t.TempDir(), t.TempDir(), "local/app"
	err := r.download(t.Context())
	if err == nil {
		err = to.install(t.Context(), r.Stage, r.subdir)
	}
	return filepath.Join(to.dir, to.path), err
}

func TestArchivesKeepLinksAndModes(t *testing.T) {
	for _, ending := range []string{"tar", "tgz", "tar.xz", "tar.zst", "zip"} {
		dir, err := fetch(t, request{}, target{}, ending, "bin/run -> ../lib/real", "lib/", "lib/real text", "current -> lib", "later -> not/yet")
		must.NoError(t, err, must.Sprint(ending))
		for link, want := range map[string]string{"bin/run": "../lib/real", "current": "lib", "later": "not/yet"} {
			got, err := os.Readlink(filepath.Join(dir, link))
			must.NoError(t, err, must.Sprint(ending))
			must.Eq(t, want, got)
		}
		must.FileContains(t, dir+"/bin/run", "text")
		for name, want := range map[string]fs.FileMode{"lib": fs.ModeDir | 0o750, "lib/real": 0o750} {
			info, err := os.Stat(filepath.Join(dir, name))
			must.NoError(t, err)
			must.Eq(t, want, info.Mode(), must.Sprint(ending))
		}
	}
}

func TestHardLinksStayOneFile(t *testing.T) {
	dir, err := fetch(t, request{subdir: "now"}, target{}, "tar", "other/first text", "v1/a => other/first", "v1/b => ./v1/a", "now -> v1", "unwanted -> /elsewhere")
	must.NoError(t, err)
	must.FileContains(t, dir+"/b", "text")
	a, _ := os.Lstat(dir + "/a")
	b, _ := os.Lstat(dir + "/b")
	must.True(t, os.SameFile(a, b))
}

func TestLinksThatLeaveTheDestinationAreRefused(t *testing.T) {
	outside := t.TempDir()
	must.NoError(t, os.WriteFile(outside+"/file", []byte("kept"), 0o600))
	for _, c := range []struct {
		subdir, cause string
		entries       []string
	}{
		{"", `link "l" leads to "` + outside, []string{"l -> " + outside}},
		{"", `link "l" leads to "../sibling"`, []string{"l -> ../sibling"}},
		{"", `link "l" leads to "none/../../x"`, []string{"l -> none/../../x"}},
		{"", `link "l" leads to "d/up/.."`, []string{"d/up -> ..", "l -> d/up/.."}},
		// The kernel follows more links in one path than os.Root does.
		{"", `link "l" leads to "d/d/`, []string{"d -> .", "l -> " + strings.Repeat("d/", 20) + strings.Repeat("../", 20) + outside[1:]}},
		// A later artifact could make "none" a link.
		{"", `link "l" leads to "none/../x"`, []string{"l -> none/../x"}},
		{"part", `link "l" leads to "../rest"`, []string{"rest text", "part/l -> ../rest"}},
		{"", "escapes", []string{"l -> " + outside, "l/file changed"}},
		{"", "not a file of the archive", []string{"l => " + outside + "/file"}},
		{"", "not a file of the archive", []string{"l => ../" + unpackedMark}},
		{"", "not a file of the archive", []string{"d -> " + outside, "l => d/file"}},
		{"", "a pipe", []string{"p |"}},
	} {
		dir, err := fetch(t, request{subdir: c.subdir}, target{}, "tar", c.entries...)
		must.ErrorContains(t, err, c.cause)
		must.DirNotExists(t, dir)
	}
	_, err := fetch(t, request{}, target{}, "zip", "l -> ../sibling")
	must.ErrorContains(t, err, "out of the destination")

	// A later entry replaces a link, and is not written through it.
	dir, err := fetch(t, request{}, target{anyLinks: true}, "tar", "l -> "+outside+"/file", "l changed", "allowed -> "+outside)
	must.NoError(t, err)
	must.FileContains(t, dir+"/l", "changed")
	must.FileContains(t, dir+"/allowed/file", "kept")
}

func TestLimitsOfAnArchive(t *testing.T) {
	limited := request{Limits: Limits{UnpackedBytes: 6, UnpackedFiles: 2}}
	for _, ending := range []string{"tgz", "zip"} {
		_, err := fetch(t, limited, target{}, ending, "a 123", "b 456")
		must.NoError(t, err)
		_, err = fetch(t, limited, target{}, ending, "a 123", "b 4567")
		must.ErrorContains(t, err, "decompression_size_limit")
		_, err = fetch(t, limited, target{}, ending, "a 1", "b -> a", "c/")
		must.ErrorContains(t, err, "decompression_file_count_limit")

		file, err := fetch(t, request{Mode: "file"}, target{}, ending, "deep/a text")
		must.NoError(t, err)
		must.FileContains(t, file, "text")
		_, err = fetch(t, request{Mode: "file"}, target{}, ending, "a -> b")
		must.ErrorContains(t, err, "one plain file")
	}
}
