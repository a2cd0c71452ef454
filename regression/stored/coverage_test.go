package stored

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/store"
	"github.com/drover/drover/model"
	"github.com/drover/drover/regression/harness"
)

const addASet = "is in no set of fixtures; see \"Stored data\" in docs/internals/releasing.md"

func commands(t *testing.T, s set) (entries [][]byte) {
	dir := t.TempDir()
	unpack(t, s.file(serverFile), dir)
	log, err := wal.Open(filepath.Join(dir, "data/server/raft/log"), wal.WithLogger(hclog.NewNullLogger()))
	must.NoError(t, err)
	defer log.Close()
	last, err := log.LastIndex()
	must.NoError(t, err)
	for index := range last {
		var entry raft.Log
		must.NoError(t, log.GetLog(index+1, &entry))
		if entry.Type == raft.LogCommand {
			entries = append(entries, entry.Data)
		}
	}
	return entries
}

func TestEveryCommandHasAFixtureAndKeepsItsFields(t *testing.T) {
	t.Parallel()
	stored := map[reflect.Type]bool{}
	var format byte
	for _, s := range sets(t) {
		for _, entry := range commands(t, s) {
			stamp, command, err := model.DecodeCommand(entry)
			must.NoError(t, err)
			stored[reflect.TypeOf(command)] = true
			again, err := model.EncodeCommand(stamp, command)
			must.NoError(t, err)
			format = again[0]
			var before, after any
			decode(t, entry[2:], &before)
			decode(t, again[2:], &after)
			lost := losses(reflect.TypeOf(command).String(), before, after)
			test.SliceEmpty(t, lost, test.Sprint(lost))
		}
	}
	for kind := range 256 {
		if _, command, err := model.DecodeCommand([]byte{format, byte(kind), '{', '}'}); err == nil {
			test.True(t, stored[reflect.TypeOf(command)], test.Sprintf("the command %T %s", command, addASet))
		}
	}
}

// clientTables reads the source, since each provider declares its own.
func clientTables(t *testing.T) (tables []store.Table) {
	repo, err := harness.RepoRoot()
	must.NoError(t, err)
	declaration := regexp.MustCompile(`\bTable(?: += |\()"([^"]+)"`)
	must.NoError(t, filepath.WalkDir(filepath.Join(repo, "client"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			tables = append(tables, store.Table(match[1]))
		}
		return err
	}))
	must.SliceContainsSubset(t, tables, []store.Table{store.Progress, "csi-mounts"})
	return tables
}

func TestEveryClientTableHasAFixture(t *testing.T) {
	t.Parallel()
	tables, stored := clientTables(t), map[store.Table]bool{}
	for _, s := range sets(t) {
		dir := t.TempDir()
		unpack(t, s.file(clientFile), dir)
		db, err := store.Open(filepath.Join(dir, "data/client"), false)
		must.NoError(t, err)
		for _, table := range tables {
			records, err := db.Read(table)
			must.NoError(t, err)
			stored[table] = stored[table] || len(records) > 0
		}
		must.NoError(t, db.Close())
	}
	for _, table := range tables {
		test.True(t, stored[table], test.Sprint("the client's table ", table, " ", addASet))
	}
}

func TestSetsAreSmallAndNameNoMachine(t *testing.T) {
	onEachSet(t, func(t *testing.T, s set) { checkSmallAndNeutral(t, s, `"/tmp/`, `"/home/`, `"/root/`, `"/dev/`) })
}

func checkSmallAndNeutral(t *testing.T, s set, paths ...string) {
	const maxFileBytes = 200 << 10
	for _, name := range []string{serverFile, clientFile, snapshotFile} {
		info, err := os.Stat(s.file(name))
		must.NoError(t, err)
		test.Less(t, maxFileBytes, info.Size(), test.Sprint(name))
		content := gunzip(t, s.file(name))
		for _, path := range paths {
			if at := bytes.Index(content, []byte(path)); at >= 0 {
				t.Errorf("%s holds %q", name, content[max(0, at-60):min(len(content), at+100)])
			}
		}
	}
}
