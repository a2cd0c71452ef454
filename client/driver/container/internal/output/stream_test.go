package output

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
)

// The agent may die after any byte of any write, among entries that share their time.
func TestLogResumesAtEveryByte(t *testing.T) {
	var entries []string
	var whole string
	for i, text := range []string{"a\n", "a\n", "\n", "par", "tial\n", "a\n", "b\n", "end"} {
		entries, whole = append(entries, fmt.Sprintf("2020-01-01T00:00:0%dZ %s", i/3, text)), whole+text
	}
	for cut := range len(whole) + 1 {
		for batch := 1; batch <= 4; batch++ {
			dir := t.TempDir()
			checkpoints, err := os.Create(filepath.Join(dir, "marks"))
			must.NoError(t, err)
			path := filepath.Join(dir, "web.0")
			copyUpTo := func(limit int) {
				s := newLogStream(1, "web", driver.Logs{Dir: dir, MaxFiles: 1, MaxFileBytes: 1 << 20})
				defer s.files.Close()
				must.NoError(t, s.resume(checkpoints))
				for i, entry := range entries {
					if s.add([]byte(entry)); (i+1)%batch == 0 || strings.HasSuffix(entry, "end") {
						must.NoError(t, s.flush(checkpoints))
					}
					if s.files.Position().Offset > int64(limit) {
						must.NoError(t, os.Truncate(path, int64(limit)))
						return
					}
				}
			}
			for _, limit := range []int{cut, cut + 2, len(whole), len(whole)} {
				copyUpTo(limit)
			}
			got, err := os.ReadFile(path)
			must.NoError(t, err)
			must.Eq(t, whole, string(got), must.Sprint(cut, batch))
			checkpoints.Close()
		}
	}
}
