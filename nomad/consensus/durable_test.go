package consensus

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus/archive"
	"github.com/drover/drover/regression/harness/race"
)

// onDisk gives each server a folder of its name.
func onDisk(t *testing.T) func(*Config) {
	root := t.TempDir()
	return func(c *Config) { c.Dir = filepath.Join(root, c.Name) }
}

func TestASoleServerKeepsItsStateAtANewAddress(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		disk := onDisk(t)
		before := leaderOf(t, w.start("a", 1, disk))
		before.write(t, "x")
		_, err := w.open("a", "twin:1", 1, disk)
		must.ErrorContains(t, err, "in use by another agent")
		w.end(before, statusFailed)

		began := time.Now()
		after := leaderOf(t, w.startAt("a", "new:1", 1, disk))
		must.Less(t, 50*time.Millisecond, time.Since(began))
		must.Eq(t, before.ID(), after.ID())
		must.True(t, after.has("x"))
		must.Eq(t, "new:1", string(after.Peers()[0].Address))
		must.FileContains(t, filepath.Join(after.config.Dir, "node-id"), after.ID())
	})
}

func TestAllServersChangeTheirAddresses(t *testing.T) {
	if race.Enabled() {
		t.Skip("hashicorp/raft reads a follower's ID without its lock while it replaces the address; the ID does not change")
	}
	for name, address := range map[string]func(old []*server, i int) string{
		"to new ones":     func(_ []*server, i int) string { return fmt.Sprint("new:", i) },
		"to each other's": func(old []*server, i int) string { return old[(i+1)%3].Self().Address() },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				disk := onDisk(t)
				old := w.trio(disk)
				old[0].write(t, "x")
				for _, s := range old {
					w.end(s, statusFailed)
				}
				var moved []*server
				for i, s := range old {
					moved = append(moved, w.startAt(s.config.Name, address(old, i), 3, disk))
				}
				leaderOf(t, moved...).awaitVoters(t, moved...)
				awaitWrite(t, "x", moved...)
			})
		})
	}
}

func TestAFollowerCatchesUpFromASnapshot(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		disk := onDisk(t)
		compact := func(c *Config) { c.SnapshotThreshold, c.SnapshotInterval, c.TrailingLogs = 10, time.Second, 5 }
		s := w.trio(disk, compact)
		w.end(s[2], statusFailed)
		for i := range 40 {
			s[0].write(t, fmt.Sprint("n", i))
		}
		await(t, "the log to be compacted", func() bool {
			first, _ := s[0].storage.logs.FirstIndex()
			return first > 20
		})
		back := w.start(s[2].config.Name, 3, disk, compact)
		awaitWrite(t, "n0", back)
		s[0].write(t, "later")
		awaitWrite(t, "later", back)
	})
}

func TestPeersFileRecoversALostQuorum(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		disk := onDisk(t)
		s := w.trio(disk)
		s[0].write(t, "x")
		for _, each := range s {
			w.end(each, statusFailed)
		}
		name, path := s[0].config.Name, filepath.Join(s[0].config.Dir, "raft", "peers.json")
		entry := func(s *server) string { return fmt.Sprintf(`{"id": %q, "address": %q}`, s.ID(), s.Self().Address()) }
		for text, want := range map[string]string{
			"":                              "want UTF-8 JSON",
			`["10.0.0.1:4647"]`:             "want UTF-8 JSON",
			`[{"nonvoter": true}]`:          `unknown field "nonvoter"`,
			`[{"id": "a"}]`:                 `"a" is not a server ID`,
			`[{"id": "` + s[0].ID() + `"}]`: "needs its RPC address",
			"[" + entry(s[1]) + "]":         "does not list this server, whose ID is " + s[0].ID(),
			"[" + entry(s[0]) + "][]":       "more after the list",
			"[" + entry(s[0]) + "," + entry(s[0]) + "]": "duplicate ID",
			strings.Repeat(" ", maxPeersFileBytes+1):    "larger than",
		} {
			must.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			_, err := w.open(name, name+":1", 3, disk)
			must.ErrorContains(t, err, want)
			must.FileExists(t, path)
		}

		must.NoError(t, os.WriteFile(path, []byte("\uFEFF[\r\n\t"+entry(s[0])+"\r\n]\r\n"), 0o600))
		alone := leaderOf(t, w.start(name, 3, disk))
		must.True(t, alone.has("x"))
		must.FileNotExists(t, path)
		alone.write(t, "y")
		fresh := w.start("d", 3)
		alone.awaitVoters(t, alone, fresh)
		awaitWrite(t, "x", fresh)
	})
}

func TestASnapshotOfANewerDroverStopsTheServer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		disk := onDisk(t)
		s := leaderOf(t, w.start("a", 1, disk))
		must.NoError(t, s.raft.Snapshot().Error())
		sink, err := s.storage.snapshots.Create(raft.SnapshotVersionMax, 100, 9, raft.Configuration{Servers: s.Peers()}, 1, s.transport)
		must.NoError(t, err)
		_, err = io.WriteString(sink, "drover-snapshot 999\n")
		must.NoError(t, errors.Join(err, sink.Close()))
		s.stop()

		_, err = w.open("a", "a:1", 1, disk)
		must.ErrorContains(t, err, "written by a newer Drover")
	})
}

func TestUpstreamsDirectoryIsLeftAlone(t *testing.T) {
	for _, name := range []string{"raft.db", "wal"} {
		dir := t.TempDir()
		must.NoError(t, os.MkdirAll(filepath.Join(dir, "raft", name), 0o700))
		_, err := Open(Config{Dir: dir}, nil)
		must.ErrorContains(t, err, "upstream Nomad's server state")
		entries, _ := os.ReadDir(dir)
		must.Len(t, 1, entries)
	}
}

func saved(t *testing.T, s *server) []byte {
	var packed bytes.Buffer
	_, err := s.SaveArchive(&packed)
	must.NoError(t, err)
	return packed.Bytes()
}

func TestRestoreReachesEveryServerAndLasts(t *testing.T) {
	var packed []byte
	var index uint64
	inWorld(t, func(t *testing.T, w *world) {
		source := leaderOf(t, w.start("source", 1))
		for range 50 {
			index = source.write(t, "saved")
		}
		packed = saved(t, source)
	})
	inWorld(t, func(t *testing.T, w *world) {
		disk := onDisk(t)
		s := w.trio(disk)
		s[0].write(t, "replaced")
		backup, err := archive.Read(bytes.NewReader(packed))
		must.NoError(t, err)
		must.Eq(t, 2, backup.Tables["namespaces"].Count)
		must.ErrorIs(t, s[1].Restore(backup), model.ErrNoLeader)
		must.NoError(t, s[0].Restore(backup))
		must.Greater(t, index, s[0].write(t, "later"))
		awaitWrite(t, "later", s...)

		w.end(s[1], statusFailed)
		s[1] = w.start(s[1].config.Name, 3, disk)
		awaitWrite(t, "later", s...)
		for _, each := range s {
			must.True(t, each.has("saved"))
			must.False(t, each.has("replaced"))
		}
	})
}

func TestBadArchivesAreRefused(t *testing.T) {
	var packed []byte
	inWorld(t, func(t *testing.T, w *world) { packed = saved(t, leaderOf(t, w.start("a", 1))) })
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	must.NoError(t, err)
	plain, err := io.ReadAll(unpacker)
	must.NoError(t, err)
	pack := func(plain []byte) []byte {
		var out bytes.Buffer
		packer := gzip.NewWriter(&out)
		_, _ = packer.Write(plain)
		must.NoError(t, packer.Close())
		return out.Bytes()
	}
	edited := func(old, new string) []byte { return pack(bytes.Replace(plain, []byte(old), []byte(new), 1)) }
	var upstream bytes.Buffer
	must.NoError(t, tar.NewWriter(&upstream).WriteHeader(&tar.Header{Name: "meta.json"}))

	refused := func(bad []byte, want string) {
		t.Helper()
		_, err := archive.Read(bytes.NewReader(bad))
		must.ErrorContains(t, err, want)
		must.Eq(t, model.Invalid, model.KindOf(err))
	}
	refused(nil, "not a file that")
	refused(plain, "not a file that")
	refused(pack(upstream.Bytes()), "saved from upstream Nomad")
	refused(edited("drover-archive 1", "drover-archive 2"), "newer Drover")
	refused(edited("shared namespace", "sharad namespace"), "checksum")
	refused(edited(`"Index":`, `"Index":1`), "differ in their index")
	const gzipHeader = 10
	for size := gzipHeader; size < len(packed); size += 7 {
		refused(packed[:size], "corrupt")
		flipped := slices.Clone(packed)
		flipped[size] ^= 0xff
		refused(flipped, "")
	}
}
