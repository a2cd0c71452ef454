package consensus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

// scrubTries is enough for a cluster that is ever idle. One that never is soon compacts its log anyway.
const scrubTries = 10

// watchSealing is called before a command is applied, and what it returns afterwards. That
// signals sealed if the command has encrypted the last secrets that were stored as plain text.
func (f *fsm) watchSealing(cmd model.Command) (applied func()) {
	if _, reseals := cmd.(*model.ResealVariables); !reseals || !f.store.View().HasUnsealedCSISecrets() {
		return func() {}
	}
	return func() {
		if !f.store.View().HasUnsealedCSISecrets() {
			f.sealed.Notify()
		}
	}
}

// scrubAfterSealing deletes the log and the snapshots that still hold the plain text.
func scrubAfterSealing(r *Replica) {
	snapshots, onDisk := r.storage.snapshots.(*diskSnapshots)
	for onDisk {
		select {
		case <-r.fsm.sealed:
		case <-r.ctx.Done():
			return
		}
		backoff, err := retry.Backoff{First: time.Second, Max: 5 * time.Minute}, scrub(r, snapshots)
		for try := 1; err != nil && try < scrubTries && backoff.Wait(r.ctx); try++ {
			err = scrub(r, snapshots)
		}
		if err != nil && r.ctx.Err() == nil {
			r.logger.Warn("unencrypted CSI secrets stay in the raft log until it is compacted", "reason", err)
		}
	}
}

// scrub leaves one new snapshot and an empty log, as a restore does. The log frees
// only whole files, so it is of no use to delete less than all of it.
func scrub(r *Replica, snapshots *diskSnapshots) error {
	if err := r.request(func() raft.Future { return r.raft.Snapshot() })(); err != nil {
		return err
	}
	kept, err := snapshots.List()
	if err != nil || len(kept) == 0 {
		return errors.Join(errors.New("cannot find the new snapshot"), err)
	}
	first, firstErr := r.storage.logs.FirstIndex()
	last, lastErr := r.storage.logs.LastIndex()
	switch err = errors.Join(firstErr, lastErr); {
	case err != nil:
		return err
	case last > kept[0].Index:
		return fmt.Errorf("entry %d arrived during the snapshot", last)
	case last > 0:
		if err := r.storage.logs.DeleteRange(first, last); err != nil {
			return err
		}
	}
	for _, older := range kept[1:] {
		err = errors.Join(err, os.RemoveAll(filepath.Join(snapshots.dir, older.ID)))
	}
	return err
}
