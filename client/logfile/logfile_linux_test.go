package logfile

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"
)

func newWriter(t *testing.T, maxFiles int, maxBytes int64) *Writer {
	w := &Writer{Dir: t.TempDir(), Name: "web.stdout", MaxFiles: maxFiles, MaxBytes: maxBytes}
	t.Cleanup(func() { must.NoError(t, w.Close()) })
	return w
}

func write(t *testing.T, w *Writer, text string) {
	t.Helper()
	n, err := w.Write([]byte(text))
	must.NoError(t, err)
	must.Eq(t, len(text), n)
}

func contents(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	must.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must.NoError(t, err)
		files[entry.Name()] = string(data)
	}
	return files
}

func TestAnyChunkingKeepsEveryByteAndShortLinesWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		w := newWriter(t, 1000, 20+random.Int64N(100))
		short, longest := round%2 == 0, 300
		if short {
			longest = int(w.MaxBytes / 2)
		}
		var text string
		for range 30 {
			text += strings.Repeat("x", random.IntN(longest)) + "\n"
		}
		for rest := text; rest != ""; {
			n := min(1+random.IntN(150), len(rest))
			write(t, w, rest[:n])
			rest = rest[n:]
		}

		files, joined := contents(t, w.Dir), ""
		for index := range int64(len(files)) {
			file := files[w.fileName(index)]
			must.Between(t, 1, int64(len(file)), w.MaxBytes)
			if short {
				must.StrHasSuffix(t, "\n", file)
			}
			joined += file
		}
		must.Eq(t, text, joined)
	}
}

func TestResumesAndPrunesOnlyItsOwn(t *testing.T) {
	w := newWriter(t, 2, 10)
	for _, name := range []string{"web.stdout.2", "web.stdout.9", "web.stdout.10", "web.stderr.0", "web.stdout.1.stdout.0", "web.stdout.011", "3"} {
		must.NoError(t, os.WriteFile(filepath.Join(w.Dir, name), []byte("old\n"), 0o644))
	}
	write(t, w, "one\ntwo\n")
	must.Eq(t, map[string]string{
		"web.stdout.10": "old\none\n", "web.stdout.11": "two\n",
		"web.stderr.0": "old\n", "web.stdout.1.stdout.0": "old\n", "web.stdout.011": "old\n", "3": "old\n",
	}, contents(t, w.Dir))
}

func TestPlantedFilesAreSteppedOver(t *testing.T) {
	for name, plant := range map[string]func(victim, path string) error{
		"symlink":   os.Symlink,
		"hard link": os.Link,
		"dangling":  func(victim, path string) error { return os.Symlink(victim+".new", path) },
		"fifo":      func(_, path string) error { return unix.Mkfifo(path, 0o666) },
		"directory": func(_, path string) error { return os.Mkdir(path, 0o777) },
	} {
		t.Run(name, func(t *testing.T) {
			w, outside := newWriter(t, 10, 4), t.TempDir()
			victim := filepath.Join(outside, "victim")
			must.NoError(t, os.WriteFile(victim, nil, 0o600))
			must.NoError(t, plant(victim, filepath.Join(w.Dir, "web.stdout.0")))
			write(t, w, "one\n")
			must.NoError(t, plant(victim, filepath.Join(w.Dir, "web.stdout.2")))
			write(t, w, "two\n")
			must.FileContains(t, filepath.Join(w.Dir, "web.stdout.1"), "one")
			must.FileContains(t, filepath.Join(w.Dir, "web.stdout.3"), "two")
			must.Eq(t, map[string]string{"victim": ""}, contents(t, outside))
		})
	}
}

func TestLinkedDirectoryIsRefused(t *testing.T) {
	w, outside := newWriter(t, 10, 4), t.TempDir()
	w.Dir = filepath.Join(w.Dir, "logs")
	must.NoError(t, os.Symlink(outside, w.Dir))
	must.Error(t, w.Open())
	must.MapEmpty(t, contents(t, outside))
}

func TestWritersThatStartTogetherShareTheFirstFile(t *testing.T) {
	for range 100 {
		dir := t.TempDir()
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				w := &Writer{Dir: dir, Name: "web.stdout", MaxFiles: 2, MaxBytes: 1 << 20}
				_, err := w.Write([]byte("x\n"))
				test.NoError(t, errors.Join(err, w.Close()))
			})
		}
		writers.Wait()
		must.Eq(t, map[string]string{"web.stdout.0": "x\nx\nx\nx\n"}, contents(t, dir))
	}
}
