package consensus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const (
	// quietScrubTries is enough for a cluster that is ever idle.
	quietScrubTries = 10
	// rewrittenBytes bounds how long a scrub holds up the log.
	rewrittenBytes = 1 << 20
)

// keyScrubDue is 1 in the stable store from the sealing to the end of the scrub, so that a restart resumes it.
var keyScrubDue = []byte("ScrubDue")

// watchSealing is called before the state changes, and what it returns afterwards. That
// calls sealed if the last secrets that were stored as plain text have gone.
func (f *fsm) watchSealing() (changed func()) {
	if f.sealed == nil || !f.store.View().HasUnsealedCSISecrets() {
		return func() {}
	}
	return func() {
		// Under version 1 the next volume would bring them back.
		if view := f.store.View(); view.ClusterVersion() >= 2 && !view.HasUnsealedCSISecrets() {
			f.sealed()
		}
	}
}

// scrubber deletes the log entries and the snapshots that hold CSI secrets as plain text, once the state has none.
type scrubber struct {
	replica *Replica
	wake    notify.Chan
}

func (s *scrubber) request() {
	if err := s.replica.storage.stable.SetUint64(keyScrubDue, 1); err != nil {
		s.replica.logger.Warn("cannot note that the raft log holds unencrypted CSI secrets", "reason", err)
	}
	s.wake.Notify()
}

func (s *scrubber) run() {
	r := s.replica
	log, onDisk := r.storage.stable.(*diskLog)
	if !onDisk {
		return
	}
	// A key that was never set is 0.
	if due, _ := log.GetUint64(keyScrubDue); due > 0 {
		s.wake.Notify()
	}
	for {
		select {
		case <-s.wake:
		case <-r.ctx.Done():
			return
		}
		for backoff, tries := (retry.Backoff{First: time.Second, Max: 5 * time.Minute}), 1; ; tries++ {
			err := s.scrub(log, r.storage.snapshots.(*diskSnapshots))
			if err != nil && tries == quietScrubTries {
				r.logger.Warn("unencrypted CSI secrets are still in the raft log", "reason", err)
			}
			if err == nil || !backoff.Wait(r.ctx) {
				break
			}
		}
	}
}

// scrub leaves one new snapshot, and the end of the log.
func (s *scrubber) scrub(log *diskLog, snapshots *diskSnapshots) error {
	r := s.replica
	if r.fsm.store.View().HasUnsealedCSISecrets() {
		// The log is being replayed, or an old snapshot was restored. Another request follows.
		return nil
	}
	if err := r.request(func() raft.Future { return r.raft.Snapshot() })(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return err
	}
	kept, err := snapshots.List()
	if err != nil || len(kept) == 0 {
		return errors.Join(errors.New("cannot find the new snapshot"), err)
	}
	if err := log.rewriteEnd(kept[0].Index, hasPlainSecrets); err != nil {
		return err
	}
	// Unlike List, this finds one that a crash left half deleted.
	all, err := os.ReadDir(snapshots.dir)
	for _, each := range all {
		var term, index uint64
		if _, notOurs := fmt.Sscanf(each.Name(), "%d-%d-", &term, &index); notOurs == nil && index < kept[0].Index {
			err = errors.Join(err, os.RemoveAll(filepath.Join(snapshots.dir, each.Name())))
		}
	}
	if err != nil {
		return err
	}
	return log.SetUint64(keyScrubDue, 0)
}

func hasPlainSecrets(entry *raft.Log) bool {
	if entry.Type != raft.LogCommand {
		return false
	}
	_, cmd, err := model.DecodeCommand(entry.Data)
	switch cmd := cmd.(type) {
	case *model.PutCSIVolume:
		return cmd.Volume.HasPlainSecrets()
	case *model.RecordCSIAttachment:
		return len(cmd.PublishContext) > 0
	}
	return err != nil
}

// rewriteEnd keeps only the entries after the last unwanted one, in a new file, since the log frees only whole
// files. Raft needs them to find where two logs agree: a follower without them can refuse its leader for good.
// A snapshot up to saved must hold every entry, as a crash may leave the log empty.
func (l *diskLog) rewriteEnd(saved uint64, unwanted func(*raft.Log) bool) error {
	l.rewriting.Lock()
	defer l.rewriting.Unlock()
	first, _ := l.WAL.FirstIndex() // these fail only on a closed log
	last, _ := l.WAL.LastIndex()
	if last == 0 {
		return nil
	} else if last > saved {
		return fmt.Errorf("entry %d arrived during the snapshot", last)
	}
	var end []*raft.Log
	for index, size := last, 0; index >= first && size < rewrittenBytes; index-- {
		entry := new(raft.Log)
		if err := l.WAL.GetLog(index, entry); err != nil {
			return err
		} else if unwanted(entry) {
			break
		}
		end, size = append(end, entry), size+len(entry.Data)
	}
	slices.Reverse(end)
	if err := l.deleteRange(first, last); err != nil {
		return err
	}
	return l.storeLogs(end)
}
