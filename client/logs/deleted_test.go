package logs

import (
	"os"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/allocdir"
)

func TestFollowOutlastsDeletedLogs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, looks := allocdir.For(t.TempDir(), "a"), 0
		write(t, dir, map[string]string{"t.stdout.3": "one "})
		must.Eq(t, "one two three", read(t, Request{Dir: dir, Writing: func() (bool, <-chan struct{}) {
			switch looks++; looks {
			case 2:
				must.NoError(t, os.Remove(dir.Path(allocdir.Logs, "t.stdout.3")))
				write(t, dir, map[string]string{"t.stdout.3": "two "})
			case 3:
				must.NoError(t, os.RemoveAll(dir.Path(allocdir.Logs)))
			case 4:
				write(t, dir, map[string]string{"t.stdout.0": "three"})
			}
			return looks < 4, nil
		}}))
	})
}
