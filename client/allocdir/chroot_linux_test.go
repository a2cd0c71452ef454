package allocdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/handover"
)

func TestRemoveChrootKeepsTheTasksOwnFiles(t *testing.T) {
	for name, logged := range map[string]bool{"with a FIFO": true, "without logs": false} {
		t.Run(name, func(t *testing.T) {
			host, d := t.TempDir(), Dir(t.TempDir())
			write := func(path, text string) {
				must.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
				must.NoError(t, os.WriteFile(path, []byte(text), 0o644))
			}
			// Files get their times from a clock that ticks.
			tick := func() {
				now := func() time.Time {
					write(d.Path("clock"), "x")
					info, err := os.Stat(d.Path("clock"))
					must.NoError(t, err)
					return info.ModTime()
				}
				for range 2 {
					for before := now(); !now().After(before.Add(10 * time.Millisecond)); {
						time.Sleep(time.Millisecond)
					}
				}
			}
			for _, name := range []string{"linked", "lib/upgraded", "copied", "stale", "edited", "overridden"} {
				write(filepath.Join(host, name), "host")
			}
			tick()
			must.NoError(t, d.Make())
			must.NoError(t, d.MakeTask("t"))
			must.NoError(t, os.MkdirAll(d.Path("t/etc/lib"), 0o755))
			for _, name := range []string{"linked", "lib/upgraded"} {
				must.NoError(t, os.Link(filepath.Join(host, name), d.Path("t/etc", name)))
			}
			for _, name := range []string{"copied", "stale", "edited"} {
				write(d.Path("t/etc", name), "host")
			}
			tick()
			if logged {
				must.NoError(t, syscall.Mkfifo(d.Path(Logs, handover.FIFOName("t", "stdout")), 0o600))
			}
			write(d.Path("t/etc/overridden"), "template")
			write(d.Path("t/etc/app/artifact"), "artifact")
			must.NoError(t, os.Chtimes(d.Path("t/etc/app/artifact"), time.Unix(1, 0), time.Unix(1, 0)))
			left := func() (names []string) {
				must.NoError(t, d.RemoveChroot("t", map[string]string{host: "/etc", "/missing": "/run/missing"}))
				must.NoError(t, fs.WalkDir(os.DirFS(d.Path("t/etc")), ".", func(name string, _ fs.DirEntry, err error) error {
					names = append(names, name)
					return err
				}))
				return names[1:]
			}
			must.SliceContains(t, left(), "linked", must.Sprint("nothing says yet that upstream built it"))
			tick()
			write(d.Path("t", handover.ExecutorLog), "")
			write(d.Path("t/etc/edited"), "task")
			write(d.Path("t/etc/written"), "task")
			must.NoError(t, os.Symlink(host, d.Path("t/etc/way-out")))
			for _, name := range []string{"lib/upgraded", "stale"} {
				must.NoError(t, os.Remove(filepath.Join(host, name)))
				write(filepath.Join(host, name), "newer")
			}

			must.Eq(t, []string{"app", "app/artifact", "edited", "overridden", "way-out", "written"}, left())
			must.FileExists(t, filepath.Join(host, "linked"))
			must.FileNotExists(t, d.Path("t", handover.ExecutorLog))
		})
	}
}
