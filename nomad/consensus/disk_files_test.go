package consensus

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft-wal/metadb"
	"github.com/shoenig/test/must"
)

// Whatever happens to one file, the server has every entry, or names the file and the way out.
func TestNoDamagedFileCrashesTheServerOrLosesEntries(t *testing.T) {
	// A bbolt file starts with two pages that describe the others.
	page := os.Getpagesize()
	damages := map[string]func(content []byte) []byte{
		"missing":          func([]byte) []byte { return nil },
		"empty":            func(c []byte) []byte { return c[:0] },
		"cut early":        func(c []byte) []byte { return c[:min(len(c)/2, 50)] },
		"cut to one page":  func(c []byte) []byte { return c[:min(len(c), page)] },
		"cut to two pages": func(c []byte) []byte { return c[:min(len(c), 2*page)] },
		"overwritten": func(c []byte) []byte {
			return append(c[:min(len(c), 2*page)], bytes.Repeat([]byte{0xff}, min(max(len(c)-2*page, 0), 16*page))...)
		},
	}
	good := newDisk(t, 3)
	good.snapshot(2)
	good.write(tailSegment, append(good.segment(tailSegment), make([]byte, 4*page)...))
	files := map[string][]byte{}
	must.NoError(t, fs.WalkDir(os.DirFS(good.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = os.ReadFile(filepath.Join(good.dir, name))
		}
		return err
	}))
	must.MapContainsKeys(t, files, []string{"lock", "raft/log/" + metadb.FileName, "raft/log/" + markFile})

	for name, content := range files {
		for how, damage := range damages {
			t.Run(filepath.Base(name)+" "+how, func(t *testing.T) {
				d := &testDisk{t: t, dir: t.TempDir()}
				defer d.shut()
				must.NoError(t, os.CopyFS(d.dir, os.DirFS(good.dir)))
				path := filepath.Join(d.dir, name)
				must.NoError(t, os.Remove(path))
				if left := damage(bytes.Clone(content)); left != nil {
					must.NoError(t, os.WriteFile(path, left, 0o600))
				}
				if err := d.reopen(); err != nil {
					must.NotEq(t, "lock", name, must.Sprint(err))
					must.ErrorContains(t, err, filepath.Base(name))
					must.ErrorContains(t, err, recoveryAdvice)
					return
				}
				d.add(1)
				d.mustHold(1, 4)
			})
		}
	}
}
