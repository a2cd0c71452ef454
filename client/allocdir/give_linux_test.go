package allocdir

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

func TestGiveChangesOnlyRootsFilesOfTheTask(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	d := Dir(t.TempDir())
	must.NoError(t, d.MakeTask("t"))
	owners := map[string]uint32{"t/local/a/b": 7, "t/secrets/key": 7, "t/etc/x": 7, "t/local/kept": 0, "t/private/lease": 0, "other/linked": 0, "other/twice": 0, "t/local/theirs": 9}
	for name := range owners {
		must.NoError(t, os.MkdirAll(filepath.Dir(d.Path(name)), 0o700))
		must.NoError(t, os.WriteFile(d.Path(name), nil, 0o600))
	}
	must.NoError(t, os.Chown(d.Path("t/local/theirs"), 9, 9))
	must.NoError(t, os.Symlink("../../other", d.Path("t/local/link")))
	must.NoError(t, os.Link(d.Path("other/twice"), d.Path("t/local/twice")))
	owners["t/local/a"], owners["other"] = 7, 0

	must.NoError(t, d.Give("t", 7, 7, []string{"t/local/kept"}))
	for name, want := range owners {
		info, err := os.Stat(d.Path(name))
		must.NoError(t, err)
		test.Eq(t, want, info.Sys().(*syscall.Stat_t).Uid, test.Sprint(name))
	}
}
