// Package upstreamtest checks the replay of upstream's log against upstream's own snapshots.
//
// A history is a directory with what one server wrote: raft.db, snapshots of
// "operator snapshot save" as *.snap, and keystore, with every key that it ever had.
package upstreamtest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"hash/crc64"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/shoenig/test/must"
	bolt "go.etcd.io/bbolt"

	"github.com/drover/drover/nomad/upstream"
)

// A Backup is a file of "operator snapshot save".
type Backup struct {
	upstream.Meta
	Packed []byte
}

// Backups returns one for each index that has any, the oldest first.
func Backups(t testing.TB, history string) (all []Backup) {
	paths, err := filepath.Glob(filepath.Join(history, "*.snap"))
	must.NoError(t, err)
	for _, path := range paths {
		var backup Backup
		backup.Packed, err = os.ReadFile(path)
		must.NoError(t, err)
		must.NoError(t, json.Unmarshal(backup.file(t, "meta.json"), &backup.Meta))
		all = append(all, backup)
	}
	slices.SortStableFunc(all, func(a, b Backup) int { return cmp.Compare(a.Index, b.Index) })
	return slices.CompactFunc(all, func(a, b Backup) bool { return a.Index == b.Index })
}

func (b *Backup) file(t testing.TB, name string) []byte {
	unpacker, err := gzip.NewReader(bytes.NewReader(b.Packed))
	must.NoError(t, err)
	for entries := tar.NewReader(unpacker); ; {
		header, err := entries.Next()
		must.NoError(t, err)
		if header.Name == name {
			content, err := io.ReadAll(entries)
			must.NoError(t, err)
			return content
		}
	}
}

// Dir is a server's directory.
type Dir string

// PackedLog is a smaller file that a history may have in place of raft.db. It has the entries, each after its index and length.
const PackedLog = "log.gz"

// PackLog returns the PackedLog of a history, with each entry changed.
func PackLog(t testing.TB, history string, change func([]byte) []byte) []byte {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	NewDir(t, history).EditLog(t, func(log *bolt.Bucket) error {
		return log.ForEach(func(key, entry []byte) error {
			entry = change(entry)
			_, err := packer.Write(slices.Concat(key, Key(uint64(len(entry))), entry))
			return err
		})
	})
	must.NoError(t, packer.Close())
	return packed.Bytes()
}

func unpackLog(packed []byte, log *bolt.Bucket) error {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	rest, err := io.ReadAll(unpacker)
	for err == nil && len(rest) > 0 {
		end := 16 + binary.BigEndian.Uint64(rest[8:])
		err, rest = log.Put(rest[:8], rest[16:end]), rest[end:]
	}
	return err
}

// NewDir has the whole log of a history, and no snapshot.
func NewDir(t testing.TB, history string) Dir {
	dir := Dir(t.TempDir())
	whole, err := os.ReadFile(filepath.Join(history, "raft.db"))
	if dir.Write(t, "raft/raft.db", whole); err != nil {
		packed, err := os.ReadFile(filepath.Join(history, PackedLog))
		must.NoError(t, err)
		dir.EditLog(t, func(log *bolt.Bucket) error { return unpackLog(packed, log) })
	}
	dir.Write(t, "node-id", []byte("8caa3629-1cd9-4426-9d5d-cc496101963f"))
	if _, err := os.Stat(filepath.Join(history, "keystore")); err == nil {
		must.NoError(t, os.CopyFS(dir.Path("keystore"), os.DirFS(filepath.Join(history, "keystore"))))
	}
	return dir
}

// Path is that of a file below the directory.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Write makes a file below the directory.
func (d Dir) Write(t testing.TB, name string, content []byte) {
	must.NoError(t, os.MkdirAll(filepath.Dir(d.Path(name)), 0o700))
	must.NoError(t, os.WriteFile(d.Path(name), content, 0o600))
}

// AddSnapshot stores a backup as raft does, and returns the name of its directory.
func (d Dir) AddSnapshot(t testing.TB, backup Backup) string {
	return d.AddState(t, backup.Meta, backup.file(t, "state.bin"))
}

// AddState is AddSnapshot for a snapshot's own files.
func (d Dir) AddState(t testing.TB, meta upstream.Meta, state []byte) string {
	encoded, err := json.Marshal(struct {
		upstream.Meta
		CRC []byte
	}{meta, binary.BigEndian.AppendUint64(nil, crc64.Checksum(state, crc64.MakeTable(crc64.ECMA)))})
	must.NoError(t, err)
	name := "raft/snapshots/" + meta.ID
	d.Write(t, name+"/meta.json", encoded)
	d.Write(t, name+"/state.bin", state)
	return name
}

// Key is that of an entry in the log.
func Key(index uint64) []byte { return binary.BigEndian.AppendUint64(nil, index) }

// EditLog changes the log's entries.
func (d Dir) EditLog(t testing.TB, edit func(log *bolt.Bucket) error) {
	db, err := bolt.Open(d.Path("raft/raft.db"), 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
	must.NoError(t, err)
	defer db.Close()
	must.NoError(t, db.Update(func(tx *bolt.Tx) error {
		log, err := tx.CreateBucketIfNotExists([]byte("logs"))
		if err != nil {
			return err
		}
		return edit(log)
	}))
}

// Entry is one of the log. The Data of a command, whose Type is 0, is a byte for its own type and a value.
type Entry struct {
	Index, Term uint64
	Type        uint8
	Data        []byte
	AppendedAt  time.Time
}

// Encode returns msgpack.
func Encode[T any](t testing.TB, value T) (encoded []byte) {
	must.NoError(t, codec.NewEncoderBytes(&encoded, new(codec.MsgpackHandle)).Encode(value))
	return encoded
}

// Entries returns the whole log.
func (d Dir) Entries(t testing.TB) (entries []Entry) {
	d.EditLog(t, func(log *bolt.Bucket) error {
		return log.ForEach(func(_, stored []byte) error {
			entries = append(entries, Entry{})
			return codec.NewDecoderBytes(bytes.Clone(stored), new(codec.MsgpackHandle)).Decode(&entries[len(entries)-1])
		})
	})
	return entries
}

// Append adds commands to the log, and returns the index of the last.
func (d Dir) Append(t testing.TB, commands ...[]byte) uint64 {
	entries := d.Entries(t)
	last := entries[len(entries)-1]
	d.EditLog(t, func(log *bolt.Bucket) (err error) {
		for _, data := range commands {
			last = Entry{Index: last.Index + 1, Term: last.Term, Data: data, AppendedAt: last.AppendedAt}
			err = cmp.Or(err, log.Put(Key(last.Index), Encode(t, last)))
		}
		return err
	})
	return last.Index
}

// Repeat appends a copy of each command of these types, the newest first.
func (d Dir) Repeat(t testing.TB, types []byte) {
	var copies [][]byte
	for _, e := range slices.Backward(d.Entries(t)) {
		if e.Type == 0 && slices.Contains(types, e.Data[0]) && !slices.ContainsFunc(copies, func(other []byte) bool { return bytes.Equal(other, e.Data) }) {
			copies = append(copies, e.Data)
		}
	}
	d.Append(t, copies...)
}

// Keep deletes the entries before first and after last.
func (d Dir) Keep(t testing.TB, first, last uint64) {
	d.EditLog(t, func(log *bolt.Bucket) error {
		var others [][]byte
		err := log.ForEach(func(key, _ []byte) error {
			if index := binary.BigEndian.Uint64(key); index < first || index > last {
				others = append(others, bytes.Clone(key))
			}
			return nil
		})
		for _, key := range others {
			err = cmp.Or(err, log.Delete(key))
		}
		return err
	})
}

// Check compares each snapshot of a history with two replays up to it: from the snapshot before it, and
// from as far back as the log goes without a gap, which is from nothing unless a snapshot was restored.
func Check(t *testing.T, history string) {
	dir, backups := NewDir(t, history), Backups(t, history)
	must.SliceNotEmpty(t, backups)
	// earliest is where the replay for each backup can start, with -1 for nothing.
	earliest := make([]int, len(backups))
	dir.EditLog(t, func(log *bolt.Bucket) error {
		from, index := -1, uint64(1)
		for i, backup := range backups {
			for ; index <= backup.Index; index++ {
				if log.Get(Key(index)) == nil {
					from = i
				}
			}
			earliest[i] = from
		}
		return nil
	})
	found := differences{}
	for i, backup := range slices.Backward(backups) {
		want, err := upstream.Read(bytes.NewReader(backup.Packed), os.DirFS(dir.Path("keystore")))
		must.NoError(t, err)
		wanted := rowsOf(t, want.State, want.Problems)
		dir.Keep(t, 1, backup.Index)
		for _, from := range slices.Compact([]int{max(i-1, earliest[i]), earliest[i]}) {
			must.NoError(t, os.RemoveAll(dir.Path("raft/snapshots")))
			start := uint64(0)
			if from >= 0 {
				start = backups[from].Index
				dir.AddSnapshot(t, backups[from])
			}
			got, err := upstream.ReadServer(string(dir), 0)
			must.NoError(t, err)
			must.Eq(t, upstream.Position{Index: backup.Index, Term: backup.Term}, got.End)
			must.Eq(t, backup.Configuration.Servers, got.Servers)
			found.add(t, start, backup.Index, wanted, rowsOf(t, got.State, got.Problems))
		}
	}
	found.report(t)
	t.Logf("compared at %d points of %d entries", len(backups), backups[len(backups)-1].Index)
}
