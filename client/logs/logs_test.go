package logs

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/allocdir"
)

func write(t *testing.T, dir allocdir.Dir, files map[string]string) {
	must.NoError(t, dir.Make())
	for name, text := range files {
		must.NoError(t, os.WriteFile(dir.Path(allocdir.Logs, name), []byte(text), 0o600))
	}
}

func read(t *testing.T, request Request) (text string) {
	request.Name = "t.stdout"
	must.NoError(t, Read(t.Context(), request, func(frame *api.StreamFrame) error {
		text += string(frame.Data)
		return nil
	}))
	return text
}

func TestEveryOffsetAcrossFiles(t *testing.T) {
	dir, outside := allocdir.For(t.TempDir(), "a"), filepath.Join(t.TempDir(), "private")
	write(t, dir, map[string]string{"t.stdout.8": "abc", "t.stdout.9": "", "t.stdout.10": "defg", "t.stderr.9": "no", "t.stdout.1.stdout.0": "no"})
	must.NoError(t, os.WriteFile(outside, []byte("no"), 0o600))
	must.NoError(t, os.Symlink(outside, dir.Path(allocdir.Logs, "t.stdout.11")))
	const all = "abcdefg"
	for offset := range 10 {
		must.Eq(t, all[min(offset, len(all)):], read(t, Request{Dir: dir, Offset: int64(offset)}))
		must.Eq(t, all[max(len(all)-offset, 0):], read(t, Request{Dir: dir, Offset: int64(offset), FromEnd: true}))
	}
}

func TestFollowKeepsTheEndOfARotatedFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, looks := allocdir.For(t.TempDir(), "a"), 0
		write(t, dir, map[string]string{"t.stdout.0": "a"})
		must.Eq(t, "abc", read(t, Request{Dir: dir, Writing: func() (bool, <-chan struct{}) {
			if looks++; looks == 2 {
				write(t, dir, map[string]string{"t.stdout.0": "ab", "t.stdout.1": "c"})
				must.NoError(t, os.Remove(dir.Path(allocdir.Logs, "t.stdout.0")))
			}
			return looks < 2, nil
		}}))
	})
}

func TestAQuietFollowerEmitsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, end := allocdir.For(t.TempDir(), "a"), time.Now().Add(5*time.Second)
		write(t, dir, map[string]string{"t.stdout.0": ""})
		request := Request{Dir: dir, Name: "t.stdout", Writing: func() (bool, <-chan struct{}) { return time.Now().Before(end), nil }}
		must.NoError(t, Read(t.Context(), request, func(*api.StreamFrame) error { return errors.New("a frame") }))
	})
}
