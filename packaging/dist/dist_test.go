package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/shoenig/test/must"
)

func tree(t *testing.T, files map[string]string) string {
	dir, content := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		content[name] = &fstest.MapFile{Data: []byte(text)}
	}
	must.NoError(t, os.CopyFS(dir, content))
	return dir
}

func TestPlatformsAreKnownOnes(t *testing.T) {
	chosen, err := parsePlatforms([]string{"linux/arm64", "linux/arm64"})
	must.NoError(t, err)
	must.Eq(t, []platform{"linux/arm64"}, chosen)
	_, err = parsePlatforms([]string{"linux"})
	must.ErrorContains(t, err, `"linux" is not one of the platforms [linux/amd64 `)
}

func noticesOf(t *testing.T, files map[string]string) (string, error) {
	module := &goModule{Path: "example.com/lib", Version: "v1.2.3", Dir: tree(t, files)}
	std, err := standardLibrary()
	must.NoError(t, err)
	text, err := notices([]goPackage{{Dir: filepath.Join(module.Dir, "linked/deep"), Module: module}, {ImportPath: "fmt"}}, std)
	return string(text), err
}

func TestNoticesCoverWhatIsLinked(t *testing.T) {
	text, err := noticesOf(t, map[string]string{
		"LICENSE.md": "at the top", "NOTICE": "a notice", "license.go": "only code",
		"linked/COPYING": "on the way", "linked/deep/a.go": "", "unlinked/LICENSE": "not linked",
	})
	must.NoError(t, err)
	for _, wanted := range []string{"example.com/lib@v1.2.3", "at the top", "a notice", "--- linked/COPYING\n\non the way", "The Go Authors"} {
		must.StrContains(t, text, wanted)
	}
	must.StrNotContains(t, text, "only code")
	must.StrNotContains(t, text, "not linked")
}

func TestAModuleNeedsALicenceThatFits(t *testing.T) {
	_, err := noticesOf(t, map[string]string{"NOTICE": "", "linked/deep/LICENSE": ""})
	must.ErrorContains(t, err, "module example.com/lib: there is no licence file")
	for _, title := range []string{"Business Source License", "GNU AFFERO GENERAL PUBLIC LICENSE"} {
		_, err = noticesOf(t, map[string]string{"LICENSE": "\n   " + title + "\n", "linked/deep/a.go": ""})
		must.ErrorContains(t, err, "its LICENSE names the "+title)
	}
}

func TestArchivesKeepContentAndModes(t *testing.T) {
	members, modified := []member{{"nomad", 0o755, []byte("program")}}, time.Unix(1e9, 0)
	var packed bytes.Buffer
	must.NoError(t, writeTarGz(&packed, members, modified))
	unpacker, err := gzip.NewReader(&packed)
	must.NoError(t, err)
	tarball := tar.NewReader(unpacker)
	header, err := tarball.Next()
	must.NoError(t, err)
	must.Eq(t, 0o755, header.Mode)
	content, err := io.ReadAll(tarball)
	must.NoError(t, err)
	must.Eq(t, "program", string(content))

	packed.Reset()
	must.NoError(t, writeZip(&packed, members, modified))
	zipped, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	must.NoError(t, err)
	content, err = fs.ReadFile(zipped, "nomad")
	must.NoError(t, err)
	must.Eq(t, "program", string(content))
}

func TestTypeCheckSeesEachPlatform(t *testing.T) {
	t.Chdir(tree(t, map[string]string{
		"go.mod":  "module example.com/program\ngo 1.26\n",
		"main.go": "package main\nimport \"syscall\"\nfunc main() { _ = syscall.Kill(1, 0) }\n",
	}))
	checker := newTypeChecker()
	must.NoError(t, checker.check("darwin/arm64", "."))
	must.ErrorContains(t, checker.check("windows/amd64", "."), "main.go:3:27: undefined: syscall.Kill")
}
