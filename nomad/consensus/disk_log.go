package consensus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	walfs "github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"
)

// markFile holds an index that the log is known to have reached, which tells
// damage from a write that never finished. It is raised after the log's sync and
// is not synced itself, so a power cut can only leave it too low.
const markFile = "last-index"

// diskLog is raft-wal, checked as it opens. A write that fails is fatal, since
// raft-wal does not always recover from one until it is opened again.
type diskLog struct {
	*wal.WAL
	dir  string
	mark *os.File
	// markAtOpen is the mark as the last run left it.
	markAtOpen uint64
	fatal      chan error
	// rewriting keeps raft from seeing the log while rewriteEnd has emptied it.
	rewriting sync.RWMutex
}

func openLog(dir string, logger hclog.Logger) (_ *diskLog, err error) {
	l := &diskLog{dir: dir, fatal: make(chan error, 1)}
	if l.markAtOpen, err = readMark(dir); err != nil {
		return nil, err
	}
	if err := checkSegments(dir, l.markAtOpen, logger); err != nil {
		return nil, err
	}
	files := watchedFiler{segment.NewFiler(dir, walfs.New()), l}
	if l.WAL, err = wal.Open(dir, wal.WithLogger(logger), wal.WithSegmentSize(segmentBytes), wal.WithSegmentFiler(files)); err != nil {
		return nil, err
	}
	if l.mark, err = os.OpenFile(filepath.Join(dir, markFile), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		err = l.lowerMark(l.markAtOpen)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func readMark(dir string) (uint64, error) {
	path := filepath.Join(dir, markFile)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	} else if len(text) == 0 {
		return 0, nil
	}
	index, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is damaged; delete it to take the log as it is", path)
	}
	return index, nil
}

func (l *diskLog) setMark(index uint64) error {
	_, err := l.mark.WriteAt(fmt.Appendf(nil, "%020d\n", index), 0)
	return err
}

func (l *diskLog) lowerMark(index uint64) error { return errors.Join(l.setMark(index), l.mark.Sync()) }

func (l *diskLog) FirstIndex() (uint64, error) {
	l.rewriting.RLock()
	defer l.rewriting.RUnlock()
	return l.WAL.FirstIndex()
}

func (l *diskLog) LastIndex() (uint64, error) {
	l.rewriting.RLock()
	defer l.rewriting.RUnlock()
	return l.WAL.LastIndex()
}

func (l *diskLog) GetLog(index uint64, entry *raft.Log) error {
	l.rewriting.RLock()
	defer l.rewriting.RUnlock()
	return l.WAL.GetLog(index, entry)
}

func (l *diskLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *diskLog) StoreLogs(entries []*raft.Log) error {
	l.rewriting.RLock()
	defer l.rewriting.RUnlock()
	return l.storeLogs(entries)
}

func (l *diskLog) storeLogs(entries []*raft.Log) error {
	if len(entries) == 0 {
		return nil
	}
	// This is no fault of the disk, and the leader's answer to it is to send others.
	if last, _ := l.WAL.LastIndex(); last > 0 && entries[0].Index != last+1 {
		return fmt.Errorf("entry %d does not follow entry %d", entries[0].Index, last)
	}
	if err := l.WAL.StoreLogs(entries); err != nil {
		return l.check(err)
	}
	return l.check(l.setMark(entries[len(entries)-1].Index))
}

func (l *diskLog) DeleteRange(from, to uint64) error {
	l.rewriting.RLock()
	defer l.rewriting.RUnlock()
	return l.deleteRange(from, to)
}

func (l *diskLog) deleteRange(from, to uint64) error {
	if last, _ := l.WAL.LastIndex(); from <= last && last <= to {
		if err := l.lowerMark(max(from, 1) - 1); err != nil {
			return l.check(err)
		}
	}
	return l.check(l.WAL.DeleteRange(from, to))
}

func (l *diskLog) Close() error { return errors.Join(l.WAL.Close(), l.mark.Close()) }

// check passes the result of a write on, and stops the server if it failed.
func (l *diskLog) check(err error) error {
	if err == nil || errors.Is(err, wal.ErrClosed) {
		return err
	}
	err = fmt.Errorf("cannot write the raft log in %s: %w", l.dir, err)
	reportFatal(l.fatal, err)
	return err
}

// watchedFiler sees the failure to make a new segment, which raft-wal only logs.
type watchedFiler struct {
	*segment.Filer
	log *diskLog
}

func (f watchedFiler) Create(info types.SegmentInfo) (types.SegmentWriter, error) {
	writer, err := f.Filer.Create(info)
	return writer, f.log.check(err)
}
