package hostvolume

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"
)

func TestUpdateChangesOnlyWhatItNames(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "volume")
	modeAfter := func(parameters map[string]string) fs.FileMode {
		must.NoError(t, makeDir(dir, parameters))
		info, err := os.Stat(dir)
		must.NoError(t, err)
		return info.Mode() &^ fs.ModeDir
	}
	must.Eq(t, 0o700, modeAfter(nil))
	must.NoError(t, os.Chmod(dir, 0o775|fs.ModeSticky))
	must.Eq(t, 0o775|fs.ModeSticky, modeAfter(nil))
	must.Eq(t, 0o750, modeAfter(map[string]string{"mode": "0750"}))
}
