package consensus

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"
	"github.com/shoenig/test/must"
)

// testDisk is a server's directory, in which entry n holds text(n).
type testDisk struct {
	*storage
	t        *testing.T
	dir      string
	warnings bytes.Buffer
}

func text(index uint64) []byte { return fmt.Appendf(nil, "entry number %d.", index) }

func newDisk(t *testing.T, entries int) *testDisk {
	d := &testDisk{t: t, dir: t.TempDir()}
	must.NoError(t, d.reopen())
	t.Cleanup(d.shut)
	d.add(entries)
	return d
}

func (d *testDisk) shut() {
	if d.storage != nil {
		must.NoError(d.t, d.close())
		d.storage = nil
	}
}

func (d *testDisk) reopen() (err error) {
	d.shut()
	d.storage, err = openStorage(d.dir, hclog.New(&hclog.LoggerOptions{Output: &d.warnings, Level: hclog.Warn}))
	return err
}

func (d *testDisk) last() uint64 {
	last, err := d.logs.LastIndex()
	must.NoError(d.t, err)
	return last
}

func (d *testDisk) add(entries int) {
	for range entries {
		next := d.last() + 1
		must.NoError(d.t, d.logs.StoreLog(&raft.Log{Index: next, Term: 1, Data: text(next)}))
	}
}

// mustHold reopens the log, and finds exactly these entries.
func (d *testDisk) mustHold(first, last uint64) {
	d.t.Helper()
	must.NoError(d.t, d.reopen())
	must.Eq(d.t, last, d.last())
	for index := first; index <= last; index++ {
		var entry raft.Log
		must.NoError(d.t, d.logs.GetLog(index, &entry))
		must.Eq(d.t, text(index), entry.Data)
	}
}

// path returns the last match.
func (d *testDisk) path(pattern string) string {
	found, _ := filepath.Glob(filepath.Join(d.dir, raftDir, pattern))
	must.SliceNotEmpty(d.t, found)
	return found[len(found)-1]
}

func (d *testDisk) read(pattern string) []byte {
	content, err := os.ReadFile(d.path(pattern))
	must.NoError(d.t, err)
	return content
}

func (d *testDisk) write(pattern string, content []byte) {
	d.shut()
	must.NoError(d.t, os.WriteFile(d.path(pattern), content, 0o600))
}

// segment is the written part of a segment.
func (d *testDisk) segment(pattern string) []byte {
	content := d.read(pattern)
	return content[:validPrefix(content).bytes]
}

func (d *testDisk) snapshot(index uint64) {
	_, transport := raft.NewInmemTransport("a")
	sink, err := d.snapshots.Create(raft.SnapshotVersionMax, index, 1, raft.Configuration{Servers: []raft.Server{{ID: "a"}}}, 1, transport)
	must.NoError(d.t, err)
	_, err = sink.Write(text(index))
	must.NoError(d.t, err)
	must.NoError(d.t, sink.Close())
}

const (
	tailSegment  = "log/*.wal"
	firstSegment = "log/*01-*.wal"
)

func TestNoDamagedByteOfTheLogGoesUnnoticed(t *testing.T) {
	for name, closed := range map[string]bool{"open segment": false, "closed segment": true} {
		t.Run(name, func(t *testing.T) {
			d := newDisk(t, 3)
			if closed {
				must.NoError(t, d.logs.DeleteRange(3, 3))
				d.add(1)
			}
			whole := d.segment(firstSegment)
			d.shut()
			check := func(content []byte) error {
				d.write(firstSegment, content)
				return checkSegments(d.path("log"), 3, hclog.NewNullLogger())
			}
			for at := range whole {
				must.ErrorContains(t, check(whole[:at]), "missing or damaged")
				damaged := slices.Clone(whole)
				damaged[at] ^= 0x10
				if err := check(damaged); err == nil {
					d.mustHold(1, 3) // a commit frame has three bytes that mean nothing
				} else {
					must.ErrorContains(t, err, d.path(firstSegment))
					must.Eq(t, damaged, d.read(firstSegment))
				}
			}
		})
	}
}

func TestMissingFilesOfTheLogAreNoticed(t *testing.T) {
	for _, pattern := range []string{tailSegment, "log/" + metadb.FileName} {
		d := newDisk(t, 3)
		d.shut()
		path := d.path(pattern)
		must.NoError(t, os.Rename(path, path+".away"))
		must.ErrorContains(t, d.reopen(), filepath.Base(path)+" is missing")
		must.NoError(t, os.Rename(path+".away", path))
		d.mustHold(1, 3)
	}
}

func TestAnUnfinishedWriteIsDropped(t *testing.T) {
	d := newDisk(t, 2)
	mark, before := d.read("log/"+markFile), len(d.segment(tailSegment))
	d.add(1)
	whole := d.segment(tailSegment)
	for cut := before + 1; cut < len(whole)-4; cut += 7 {
		d.write(tailSegment, whole[:cut])
		d.write("log/"+markFile, mark)
		d.warnings.Reset()
		d.mustHold(1, 2)
		must.StrContains(t, d.warnings.String(), "unfinished write")
		d.add(2)
		d.mustHold(1, 4)
	}
}

func TestEntriesThatWereGivenUpDoNotComeBack(t *testing.T) {
	d := newDisk(t, 5)
	d.write(tailSegment, bytes.Replace(d.segment(tailSegment), text(2), text(7), 1))
	must.ErrorContains(t, d.reopen(), "entries 2 to 5")
	must.NoError(t, os.Remove(d.path("log/"+markFile)))
	d.mustHold(1, 1)
	d.add(1)
	d.mustHold(1, 2)
}

func TestALogThatRaftShortenedIsNotDamaged(t *testing.T) {
	d := newDisk(t, 5)
	must.NoError(t, d.logs.DeleteRange(3, 5))
	d.mustHold(1, 2)
	d.snapshot(2)
	must.NoError(t, d.logs.DeleteRange(1, 2))
	d.mustHold(1, 0)
}

func TestACrashWhileASegmentIsClosed(t *testing.T) {
	d := newDisk(t, 3)
	meta := d.read("log/" + metadb.FileName)
	must.NoError(t, d.logs.DeleteRange(3, 3))
	d.write("log/"+metadb.FileName, meta)
	must.NoError(t, os.Remove(d.path(tailSegment)))
	d.mustHold(1, 3)
	d.add(1)
	d.mustHold(1, 4)
}

func TestASegmentThatCannotBeMadeStopsTheServer(t *testing.T) {
	d := newDisk(t, 1)
	obstacle := filepath.Join(d.path("log"), segment.FileName(types.SegmentInfo{BaseIndex: 3, ID: 1}))
	must.NoError(t, os.Mkdir(obstacle, 0o700))
	must.NoError(t, d.logs.StoreLog(&raft.Log{Index: 2, Data: make([]byte, segmentBytes)}))
	must.ErrorContains(t, <-d.stable.(*diskLog).fatal, obstacle)
	must.NoError(t, os.Remove(obstacle))
	must.NoError(t, d.reopen())
	d.add(1)
	d.mustHold(3, 3)
}

func TestACrashWhileASnapshotIsTakenOver(t *testing.T) {
	d := newDisk(t, 3)
	d.snapshot(9)
	leftover := filepath.Join(d.path("snapshots"), "1-12-1"+unfinished)
	must.NoError(t, os.Mkdir(leftover, 0o700))
	must.NoError(t, d.reopen())
	must.DirNotExists(t, leftover)
	must.NoError(t, d.logs.StoreLog(&raft.Log{Index: 10, Data: text(10)}))
	d.mustHold(10, 10)
}

func TestADamagedSnapshotIsReplacedOnlyByTheWholeLog(t *testing.T) {
	const state, meta = "snapshots/1-6-*/state.bin", "snapshots/1-6-*/meta.json"
	for name, damage := range map[string]func(*testDisk){
		"state":       func(d *testDisk) { d.write(state, text(7)) },
		"description": func(d *testDisk) { d.write(meta, nil) },
		"index": func(d *testDisk) {
			d.write(meta, bytes.Replace(d.read(meta), []byte(`"Index":6`), []byte(`"Index":7`), 1))
		},
		"deleted": func(d *testDisk) { must.NoError(d.t, os.RemoveAll(filepath.Dir(d.path(state)))) },
	} {
		for _, compacted := range []uint64{3, 4} {
			t.Run(fmt.Sprint(name, compacted), func(t *testing.T) {
				d := newDisk(t, 8)
				d.snapshot(3)
				d.snapshot(6)
				must.NoError(t, d.logs.DeleteRange(1, compacted))
				damage(d)
				if compacted > 3 {
					must.ErrorContains(t, d.reopen(), "no longer has entry 4")
					return
				}
				d.mustHold(4, 8)
				left, err := d.snapshots.List()
				must.NoError(t, err)
				must.Eq(t, 3, left[0].Index)
			})
		}
	}
}
