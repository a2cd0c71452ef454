package upstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/nomad/state"
)

// Stopped is what a server of upstream left in its directory.
type Stopped struct {
	// ID is the server's own in raft.
	ID string
	// End is the last entry of the log, or the snapshot if none follows it. It is zero if the server never joined a cluster.
	End Position
	// LastWrite is the last entry that changes the state, or the snapshot if none follows it.
	LastWrite Position
	// Servers is raft's latest configuration, whether that is committed or not.
	Servers []Server
	Gossip  Gossip
	// Marker is nil unless "migrate takeover" has run. It is there in spite of Problems, if it can be read.
	Marker *Marker
	// Problems names each entry and record that Drover cannot carry. None shows a secret.
	Problems []string
	// State is the state at End, or nil if there are Problems. CSI secrets are plain until a leader encrypts them.
	State *state.Store
}

func logPath(serverDir string) string { return filepath.Join(serverDir, "raft", "raft.db") }

// IsServerDir reports whether upstream has run a server in this directory, DATA_DIR/server.
func IsServerDir(serverDir string) bool {
	_, err := os.Stat(logPath(serverDir))
	return err == nil
}

// LogEnd is the End of ReadServer, at little cost. It fails with ErrRunning, too.
func LogEnd(serverDir string) (end Position, err error) {
	err = viewLog(logPath(serverDir), func(log raftLog) error {
		snapshots, err := listSnapshots(serverDir)
		if err != nil {
			return err
		}
		end, err = logEnd(log, snapshots)
		return err
	})
	return end, err
}

func logEnd(log raftLog, snapshots []storedSnapshot) (end Position, err error) {
	if len(snapshots) > 0 {
		end = snapshots[0].position()
	}
	last, err := log.last()
	if last != nil && last.Index > end.Index && last.Term >= end.Term {
		end = Position{last.Index, last.Term}
	}
	return end, err
}

// ReadServer reads DATA_DIR/server, and changes nothing there. It replays the log on
// the newest whole snapshot. If upstream is running, it fails at once with ErrRunning.
//
// keepVersions is the server's job_tracked_versions, by which upstream pruned the versions of jobs. 0 means its default.
func ReadServer(serverDir string, keepVersions int) (*Stopped, error) {
	server := new(Stopped)
	var from *base
	var tail []*entry
	err := viewLog(logPath(serverDir), func(log raftLog) error {
		snapshots, err := listSnapshots(serverDir)
		if err != nil {
			return err
		}
		if server.End, err = logEnd(log, snapshots); err != nil {
			return err
		}
		var damage error
		from, damage = chooseBase(serverDir, snapshots, log)
		if tail, err = log.after(from.position()); err == nil && from.Index+uint64(len(tail)) != server.End.Index {
			err = fmt.Errorf("its log does not lead to entry %d", server.End.Index)
		}
		if err != nil {
			return errors.Join(err, damage)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	id, err := os.ReadFile(filepath.Join(serverDir, "node-id"))
	if err != nil {
		return nil, err
	}
	server.ID = strings.ToLower(strings.TrimSpace(string(id)))
	if server.Gossip, err = ReadGossip(serverDir); err != nil {
		return nil, err
	}
	server.replay(from, tail, keepVersions, os.DirFS(filepath.Join(serverDir, "keystore")))
	return server, nil
}

func (s *Stopped) replay(from *base, tail []*entry, keepVersions int, keystore fs.FS) {
	r := &replay{tables: from.load(), servers: from.Configuration.Servers, keepVersions: cmp.Or(max(keepVersions, 0), defaultKeepVersions)}
	s.LastWrite = from.position()
	for _, e := range tail {
		if e.Type == raftCommand {
			s.LastWrite = Position{e.Index, e.Term}
		}
	}
	r.run(tail)
	r.reviveSwapped()
	c := convert(r.tables, keystore)
	s.Servers, s.Marker, s.Problems = r.servers, c.marker, append(r.problems, c.problems...)
	if len(s.Problems) == 0 {
		c.takeOver()
		s.State = state.Import(&c.out)
		// Such a job may have been run since the command looked for them.
		if s.Problems = LegacyVault(s.State.View()); len(s.Problems) > 0 {
			s.State = nil
		}
	}
}

func (m *Meta) position() Position { return Position{m.Index, m.Term} }

// storedSnapshot is a directory in raft/snapshots.
type storedSnapshot struct {
	Meta
	CRC []byte
	dir string
}

// listSnapshots has the newest first. As raft does, it passes over those that were never finished.
func listSnapshots(serverDir string) (snapshots []storedSnapshot, err error) {
	parent := filepath.Join(serverDir, "raft", "snapshots")
	dirs, err := os.ReadDir(parent)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, dir := range dirs {
		if !dir.IsDir() || strings.HasSuffix(dir.Name(), ".tmp") {
			continue
		}
		var snapshot storedSnapshot
		meta, err := os.ReadFile(filepath.Join(parent, dir.Name(), metaFile))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if json.Unmarshal(meta, &snapshot) == nil {
			snapshot.dir = filepath.Join(parent, dir.Name())
			snapshots = append(snapshots, snapshot)
		}
	}
	slices.SortFunc(snapshots, func(a, b storedSnapshot) int {
		return cmp.Or(cmp.Compare(b.Term, a.Term), cmp.Compare(b.Index, a.Index), cmp.Compare(b.ID, a.ID))
	})
	return snapshots, nil
}

func (s *storedSnapshot) read() (*base, error) {
	path := filepath.Join(s.dir, stateFile)
	if info, err := os.Stat(path); err == nil && info.Size() > maxStateBytes {
		return nil, fmt.Errorf("%s is larger than %d bytes", path, maxStateBytes)
	}
	encoded, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	whole := make(chan bool, 1)
	go func() {
		sum := crc64.New(crc64.MakeTable(crc64.ECMA))
		_, _ = sum.Write(encoded) // it cannot fail
		whole <- bytes.Equal(sum.Sum(nil), s.CRC)
	}()
	from, err := newBase(s.Meta, encoded)
	if !<-whole {
		return nil, fmt.Errorf("%s does not match its checksum", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", s.dir, err)
	}
	return from, nil
}

// chooseBase also tells why it passed over any of raft's snapshots, which matters only if the log does not make up for them.
func chooseBase(serverDir string, snapshots []storedSnapshot, log raftLog) (own *base, damage error) {
	own = new(base)
	for _, snapshot := range snapshots {
		from, err := snapshot.read()
		if damage = errors.Join(damage, err); err == nil {
			own = from
			break
		}
	}
	// Another cluster's log may well have the same term at the same index.
	if saved := readSaved(serverDir, own.Index, log); saved != nil && saved.clusterID() != "" && saved.clusterID() == cmp.Or(own.clusterID(), log.clusterID()) {
		return saved, damage
	}
	return own, damage
}

// readSaved returns the snapshot that the command left, if it is whole, is newer than raft's own, and has its place in the log.
func readSaved(serverDir string, newerThan uint64, log raftLog) *base {
	file, err := os.Open(filepath.Join(serverDir, SavedSnapshot))
	if err != nil {
		return nil
	}
	defer file.Close()
	if meta := peekMeta(file); meta.Index <= newerThan || !log.has(meta.position()) {
		return nil
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil
	}
	saved, _ := readArchive(file) // the log has all that it has
	return saved
}

func (b *base) clusterID() string {
	for _, encoded := range b.records[kindCluster] {
		cluster, _ := decode[clusterID](new(decoder), encoded) // the converter names any error
		return cluster.ClusterID
	}
	return ""
}

// clusterID is for a log that begins at 1, where it is among the first entries.
func (l raftLog) clusterID() string {
	cursor := l.bucket.Cursor()
	for key, stored := cursor.First(); key != nil; key, stored = cursor.Next() {
		if e, _ := decodeEntry(key, stored); e != nil && e.Type == raftCommand && len(e.Data) > 0 && e.Data[0] == typeClusterID {
			cluster, _ := decode[clusterID](new(decoder), e.Data[1:]) // the replay names any error
			return cluster.ClusterID
		}
	}
	return ""
}
