package consensus

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// unfinished ends the name of a snapshot that is being written.
const unfinished = ".tmp"

// diskSnapshots is raft's store of snapshots, checked as it opens.
type diskSnapshots struct {
	*raft.FileSnapshotStore
	dir string
}

// openSnapshots makes sure that a snapshot and the log together hold every entry.
// Raft itself falls back on an older snapshot, or on none, whatever lies between.
func openSnapshots(parent string, log *diskLog, logger hclog.Logger) (*diskSnapshots, error) {
	store, err := raft.NewFileSnapshotStoreWithLogger(parent, keptSnapshots, logger)
	if err != nil {
		return nil, err
	}
	s := &diskSnapshots{store, filepath.Join(parent, "snapshots")}
	found, err := s.inventory()
	if err != nil {
		return nil, err
	}
	var base uint64
	damaged := found
	if i := slices.IndexFunc(found, s.sound); i >= 0 {
		base, damaged = found[i].index, found[:i]
	}

	first, _ := log.FirstIndex() // these fail only on a closed log
	last, _ := log.LastIndex()
	have, need := base, max(last, log.markAtOpen)
	if first <= base+1 {
		have = max(base, last)
	}
	culprit := "a snapshot is missing from " + s.dir
	if len(damaged) > 0 {
		need, culprit = max(need, damaged[0].index), "the snapshot "+filepath.Join(s.dir, damaged[0].id)+" is damaged"
	}
	if have < need {
		return nil, fmt.Errorf("%s, and the raft log no longer has entry %d. %s", culprit, have+1, recoveryAdvice)
	}

	for _, each := range damaged {
		logger.Warn("deleting a damaged snapshot; the raft log has all that it held", "path", filepath.Join(s.dir, each.id))
		if err := os.RemoveAll(filepath.Join(s.dir, each.id)); err != nil {
			return nil, err
		}
	}
	// A crash can come between taking over a snapshot and emptying the log, which allows no gap.
	if 0 < last && last < base {
		return s, log.DeleteRange(first, last)
	}
	return s, nil
}

// snapshotName is what the name of a snapshot's directory says.
type snapshotName struct {
	id          string
	term, index uint64
}

// inventory lists the snapshots, the newest first, and deletes those that a crash left unfinished.
func (s *diskSnapshots) inventory() (found []snapshotName, err error) {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		name := snapshotName{id: entry.Name()}
		if _, notOurs := fmt.Sscanf(name.id, "%d-%d-", &name.term, &name.index); notOurs != nil {
			continue
		}
		if strings.HasSuffix(name.id, unfinished) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, name.id)))
		} else {
			found = append(found, name)
		}
	}
	slices.SortFunc(found, func(a, b snapshotName) int {
		return cmp.Or(cmp.Compare(b.term, a.term), cmp.Compare(b.index, a.index), cmp.Compare(b.id, a.id))
	})
	return found, err
}

// sound has raft check the state's sum. The description beside it has none, so it must match the name.
func (s *diskSnapshots) sound(name snapshotName) bool {
	meta, state, err := s.Open(name.id)
	if err != nil {
		return false
	}
	defer state.Close()
	return meta.ID == name.id && meta.Term == name.term && meta.Index == name.index &&
		meta.Version == raft.SnapshotVersionMax && len(meta.Configuration.Servers) > 0
}

func (s *diskSnapshots) Create(version raft.SnapshotVersion, index, term uint64, peers raft.Configuration, peersIndex uint64, transport raft.Transport) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, peers, peersIndex, transport)
	if err != nil {
		left, _ := fs.Glob(os.DirFS(s.dir), fmt.Sprintf("%d-%d-*%s", term, index, unfinished))
		for _, name := range left {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, name)))
		}
		return nil, err
	}
	return removingSink{sink, filepath.Join(s.dir, sink.ID()+unfinished)}, nil
}

// removingSink removes a snapshot that has filled the disk, which raft would leave there.
type removingSink struct {
	raft.SnapshotSink
	dir string
}

func (s removingSink) Cancel() error {
	return errors.Join(s.SnapshotSink.Cancel(), os.RemoveAll(s.dir))
}
