package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func mustHold(t *testing.T, path, want string) {
	t.Helper()
	content, err := os.ReadFile(path)
	must.NoError(t, err)
	must.Eq(t, want, string(content))
}

func TestFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("n", 255))
	must.NoError(t, Write(path, Options{Sync: true}, Bytes([]byte("old"), 0o666)))
	full := errors.New("the disk is full")
	must.ErrorIs(t, Write(path, Options{}, func(file *os.File) error {
		_, _ = file.WriteString("ne")
		return full
	}), full)

	mustHold(t, path, "old")
	must.FileMode(t, path, 0o666)
	entries, err := os.ReadDir(filepath.Dir(path))
	must.NoError(t, err)
	must.Len(t, 1, entries)
}

func TestLinkIsReplacedNotFollowed(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	must.NoError(t, errors.Join(os.WriteFile(target, []byte("kept"), 0o600), os.Symlink(target, link)))
	must.NoError(t, Write(link, Options{}, Bytes([]byte("new"), 0o600)))
	mustHold(t, target, "kept")
	mustHold(t, link, "new")
}

func TestWritersDoNotDisturbEachOther(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shared")
	must.NoError(t, Write(path, Options{Writer: "slow"}, func(file *os.File) error {
		must.NoError(t, Write(path, Options{Writer: "quick"}, Bytes([]byte("quick"), 0o600)))
		mustHold(t, path, "quick")
		return Bytes([]byte("slow"), 0o600)(file)
	}))
	mustHold(t, path, "slow")
}

func TestDirectoryMayBeWriteOnly(t *testing.T) {
	dir := t.TempDir()
	must.NoError(t, os.Chmod(dir, 0o300))
	defer func() { must.NoError(t, os.Chmod(dir, 0o700)) }()
	must.NoError(t, Write(filepath.Join(dir, "backup"), Options{Sync: true}, Bytes([]byte("all"), 0o600)))
	mustHold(t, filepath.Join(dir, "backup"), "all")
}
