package allocfs

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/model"
)

func newDir(t *testing.T) allocdir.Dir {
	dir := allocdir.For(t.TempDir(), "a1")
	for name, text := range map[string]string{
		"web/local/file": "public", "web/local/secrets/file": "public", "alloc/secrets/file": "public",
		"web/secrets/file": "secret", "web/private/file": "secret", "../a1b/file": "secret",
	} {
		must.NoError(t, os.MkdirAll(filepath.Dir(dir.Path(name)), 0o755))
		must.NoError(t, os.WriteFile(dir.Path(name), []byte(text), 0o644))
	}
	for name, target := range map[string]string{
		"beside": "file", "absolute": dir.Path("web/local/file"), "up": "..", "loop": "loop",
		"secret": "../secrets/file", "secret-absolute": dir.Path("web/secrets"), "chain": "secret",
		"out": "../../../a1b", "out-absolute": dir.Path("../a1b/file"),
	} {
		must.NoError(t, os.Symlink(target, dir.Path("web/local", name)))
	}
	return dir
}

func read(dir allocdir.Dir, name string) (string, error) {
	file, _, err := Open(dir, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	return string(text), err
}

func TestPathsWithinTheAllocationCanBeRead(t *testing.T) {
	dir := newDir(t)
	for _, name := range []string{
		"web/local/file", "//web/./local/file", "alloc/../web/local/file", "web/local/beside", "web/local/absolute",
		"web/local/up/local/file", "web/local/secrets/file", "alloc/secrets/file",
	} {
		text, err := read(dir, name)
		test.NoError(t, err)
		test.Eq(t, "public", text, test.Sprint(name))
	}
}

func TestNoPathLeadsOutOrToSecrets(t *testing.T) {
	dir := newDir(t)
	for _, name := range []string{
		"web/secrets", "web/secrets/file", "web/secrets/missing", "/web/private/file", "web/local/../secrets/file",
		"web/local/secret", "web/local/chain", "web/local/secret-absolute/file", "web/local/up/secrets/file",
		"..", "/../a1b/file", "../a1/web/secrets/file", "web/local/out/file", "web/local/out-absolute",
	} {
		_, readErr := read(dir, name)
		_, statErr := Stat(dir, name)
		_, listErr := List(dir, name)
		for _, err := range []error{readErr, statErr, listErr} {
			test.Eq(t, model.Denied, model.KindOf(err), test.Sprintf("%s: %v", name, err))
		}
	}
}

func TestSwappingALinkInShowsNoSecret(t *testing.T) {
	dir := newDir(t)
	ctx, stop := context.WithCancel(t.Context())
	var swapping sync.WaitGroup
	defer swapping.Wait()
	defer stop()
	swapping.Go(func() {
		for ctx.Err() == nil {
			test.NoError(t, unix.Renameat2(0, dir.Path("web/local/secrets"), 0, dir.Path("web/local/secret-absolute"), unix.RENAME_EXCHANGE))
		}
	})
	for range 1000 {
		text, _ := read(dir, "web/local/secrets/file")
		must.NotEq(t, "secret", text)
	}
}

func TestOddFiles(t *testing.T) {
	dir := newDir(t)
	must.NoError(t, unix.Mkfifo(dir.Path("web/pipe"), 0o644))
	for name, says := range map[string]string{
		"web/pipe": "pipe, socket or device", "web": "is a directory", "web/local/loop": syscall.ELOOP.Error(),
		"web/local/file/x": "not a directory", strings.Repeat("./", 3000): "longer than",
	} {
		_, err := read(dir, name)
		test.ErrorContains(t, err, says)
	}
	info, err := Stat(dir, "web/pipe")
	must.NoError(t, err)
	must.StrHasPrefix(t, "p", info.FileMode)
	_, err = read(dir, "web/missing")
	must.ErrorIs(t, err, fs.ErrNotExist)
	must.StrNotContains(t, err.Error(), string(dir))
}

func TestFollowingAFile(t *testing.T) {
	dir := newDir(t)
	synctest.Test(t, func(t *testing.T) {
		const name = "web/local/file"
		go func() {
			for _, text := range []string{"public data", "new"} {
				time.Sleep(time.Second + followPause/2)
				test.NoError(t, os.WriteFile(dir.Path(name), []byte(text), 0o644))
				time.Sleep(followPause / 2)
			}
			time.Sleep(time.Second)
			test.NoError(t, os.Rename(dir.Path("web/local/secret"), dir.Path(name)))
		}()
		var seen []string
		must.NoError(t, Stream(t.Context(), dir, StreamRequest{Path: name, Offset: 3, FromEnd: true, Follow: true}, func(frame *api.StreamFrame) error {
			seen = append(seen, frame.FileEvent+string(frame.Data))
			return nil
		}))
		must.Eq(t, []string{"lic", " data", "file truncated", "new", "file deleted"}, seen)
	})
}
