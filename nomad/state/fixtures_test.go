package state

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

// regression/stored opens the fixtures, but only this package knows all tables.
func TestEveryTableHasAFixture(t *testing.T) {
	files, err := filepath.Glob("../../regression/stored/testdata/*/backup.snap")
	must.NoError(t, err)
	var stored bytes.Buffer
	for _, file := range files {
		packed, err := os.ReadFile(file)
		must.NoError(t, err)
		unpacker, err := gzip.NewReader(bytes.NewReader(packed))
		must.NoError(t, err)
		_, err = io.Copy(&stored, unpacker)
		must.NoError(t, err)
	}
	for _, table := range tables {
		name := table.schema().Name
		test.True(t, bytes.Contains(stored.Bytes(), fmt.Appendf(nil, "\n{\"Table\":%q,", name)),
			test.Sprintf(`the table %s is in no set of fixtures; see "Stored data" in docs/install.md`, name))
	}
}
