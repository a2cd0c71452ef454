package consensus

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/drover/drover/internal/boltfile"
)

const (
	raftDir       = "raft"
	keptSnapshots = 2
	cachedEntries = 512
	segmentBytes  = 16 << 20
)

// storage is where raft keeps its log, votes and snapshots.
type storage struct {
	logs      raft.LogStore
	stable    raft.StableStore
	snapshots raft.SnapshotStore
	closers   []io.Closer
}

func memoryStorage() *storage {
	store := raft.NewInmemStore()
	return &storage{logs: memoryLog{store}, stable: store, snapshots: raft.NewInmemSnapshotStore()}
}

// memoryLog has raft empty the log at a restore, as it does on disk. Otherwise the
// next compaction would count through every index that the restore has skipped.
type memoryLog struct{ *raft.InmemStore }

func (memoryLog) IsMonotonic() bool { return true }

// DeleteRange leaves an empty log alone, whose first index is 0. Raft compacts one if a snapshot ends just
// after a restore. The store's last index would wrap around, and the next restore would count up to it.
func (l memoryLog) DeleteRange(from, to uint64) error {
	if from == 0 {
		return nil
	}
	return l.InmemStore.DeleteRange(from, to)
}

func openStorage(dir string, logger hclog.Logger) (_ *storage, err error) {
	if err := CheckDir(dir); err != nil {
		return nil, err
	}
	logDir := filepath.Join(dir, raftDir, "log")
	if err := os.MkdirAll(logDir, 0o700); err != nil {
		return nil, err
	}
	s := &storage{}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.close())
		}
	}()

	// The log would wait for another agent's lock without end, so take one first that does not.
	lock, err := lockDir(dir, logger)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, lock)

	log, err := openLog(logDir, logger)
	if err != nil {
		return nil, fmt.Errorf("opening the raft log in %s: %w", logDir, err)
	}
	s.closers = append([]io.Closer{log}, s.closers...)
	s.stable = log
	if s.logs, err = raft.NewLogCache(cachedEntries, log); err != nil {
		return nil, err
	}
	if s.snapshots, err = openSnapshots(filepath.Join(dir, raftDir), log, logger); err != nil {
		return nil, err
	}
	return s, nil
}

// lockDir opens an empty bbolt file, which is a lock on every platform.
func lockDir(dir string, logger hclog.Logger) (io.Closer, error) {
	path := filepath.Join(dir, "lock")
	err := boltfile.Check(path)
	if errors.Is(err, boltfile.ErrDamaged) {
		logger.Warn("replacing the lock file, which holds no data", "reason", err)
		err = os.Remove(path)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	lock, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if errors.Is(err, bbolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another agent", dir)
	} else if err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return lock, nil
}

// CheckDir refuses a server directory that upstream wrote, and changes nothing.
func CheckDir(dir string) error {
	for _, upstreamLog := range []string{"raft.db", "wal"} {
		if _, err := os.Stat(filepath.Join(dir, raftDir, upstreamLog)); err == nil {
			return fmt.Errorf("%s holds upstream Nomad's server state, which only a server that takes over from it may use", dir)
		}
	}
	return nil
}

func (s *storage) close() error {
	var errs []error
	for _, closer := range s.closers {
		errs = append(errs, closer.Close())
	}
	return errors.Join(errs...)
}
