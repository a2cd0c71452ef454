package logfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"
)

func TestTailSpansFiles(t *testing.T) {
	w := &Writer{Dir: t.TempDir(), Name: "t.stdout", MaxFiles: 3, MaxBytes: 4}
	defer w.Close()
	requireTail := func(limit int64, text string, whole bool) Tail {
		t.Helper()
		tail, err := w.Tail(limit)
		must.NoError(t, err)
		must.Eq(t, text, string(tail.Text))
		must.Eq(t, whole, tail.Whole)
		return tail
	}
	must.True(t, requireTail(100, "", false).Written.IsZero())
	_, err := w.Write([]byte("one\ntwo\nsix\n"))
	must.NoError(t, err)
	must.Eq(t, w.Position(), requireTail(100, "one\ntwo\nsix\n", true).End)
	requireTail(6, "o\nsix\n", false)
	requireTail(0, "", false)

	first := filepath.Join(w.Dir, "t.stdout.0")
	must.NoError(t, os.Remove(first))
	requireTail(100, "two\nsix\n", false)
	must.NoError(t, os.Symlink("t.stdout.1", first))
	requireTail(100, "two\nsix\n", false)
}
