package state

import (
	"bufio"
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

// releasedSnapshots returns the snapshot inside each release's archive, by file.
func releasedSnapshots(t *testing.T) map[string][]byte {
	files, err := filepath.Glob("../../regression/stored/testdata/*/backup.snap")
	must.NoError(t, err)
	must.SliceNotEmpty(t, files)
	snapshots := map[string][]byte{}
	for _, file := range files {
		packed, err := os.ReadFile(file)
		must.NoError(t, err)
		unpacker, err := gzip.NewReader(bytes.NewReader(packed))
		must.NoError(t, err)
		lines := bufio.NewReader(unpacker)
		const archiveLines = 2
		for range archiveLines {
			_, err = lines.ReadBytes('\n')
			must.NoError(t, err)
		}
		snapshots[file], err = io.ReadAll(lines)
		must.NoError(t, err)
	}
	return snapshots
}

// regression/stored opens the fixtures, but only this package knows all tables.
func TestEveryTableHasAFixture(t *testing.T) {
	var stored []byte
	for _, snapshot := range releasedSnapshots(t) {
		stored = append(stored, snapshot...)
	}
	for _, table := range tables {
		name := table.schema.Name
		test.True(t, bytes.Contains(stored, fmt.Appendf(nil, "\n{\"Table\":%q,", name)),
			test.Sprintf(`the table %s is in no set of fixtures; see "Stored data" in docs/internals/releasing.md`, name))
	}
}

// Servers of two releases must hold the same state while a cluster is upgraded.
func TestReleasedSnapshotsAreSavedAgainByteForByte(t *testing.T) {
	for file, snapshot := range releasedSnapshots(t) {
		store := New()
		must.NoError(t, store.Restore(bytes.NewReader(snapshot)), must.Sprint(file))
		var saved bytes.Buffer
		must.NoError(t, store.View().Save(&saved))
		must.Eq(t, string(snapshot), saved.String(), must.Sprint(file))
	}
}
