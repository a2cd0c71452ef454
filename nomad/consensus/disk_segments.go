package consensus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"

	"github.com/drover/drover/internal/boltfile"
)

// The layout of a segment, from raft-wal's README: a header, then frames that
// start with a type and a length, or in a commit frame the sum since the last one.
const (
	segmentHeaderBytes = 32
	frameHeaderBytes   = 8
)

const recoveryAdvice = "If the other servers have a quorum, delete this server's directory DATA_DIR/server and start it: " +
	"it gets their state. Otherwise move that directory away, and restore a saved snapshot"

// checkSegments readies a log for raft-wal, which by itself verifies only the last
// write, and takes damage before that for the end of the log. It changes nothing if it refuses.
func checkSegments(dir string, mark uint64, logger hclog.Logger) (err error) {
	if info, err := os.Stat(filepath.Join(dir, metadb.FileName)); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		// raft-wal would delete the segments, and start afresh.
		if files, _ := os.ReadDir(dir); mark > 0 || hasSegment(files) {
			return fmt.Errorf("its file %s is missing or empty. %s", metadb.FileName, recoveryAdvice)
		}
	}
	if err := boltfile.Check(filepath.Join(dir, metadb.FileName)); errors.Is(err, boltfile.ErrDamaged) {
		return fmt.Errorf("%w. %s", err, recoveryAdvice)
	} else if err != nil {
		return err
	}
	var meta metadb.BoltMetaDB
	defer func() { err = errors.Join(err, meta.Close()) }()
	log, err := meta.Load(dir)
	if errors.As(err, new(*fs.PathError)) {
		return err
	} else if err != nil {
		return fmt.Errorf("its file %s cannot be read: %w. %s", metadb.FileName, err, recoveryAdvice)
	}
	for i, info := range log.Segments {
		path := filepath.Join(dir, segment.FileName(info))
		content, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		sound := validPrefix(content)
		next := info.BaseIndex + sound.entries
		switch {
		case !info.SealTime.IsZero() && sound.indexStart != info.IndexStart:
			return fmt.Errorf("%s is missing or damaged from byte %d on. %s", path, sound.bytes, recoveryAdvice)
		case !info.SealTime.IsZero():
			continue
		case next <= mark:
			return fmt.Errorf("%s is missing or damaged from byte %d on, where entries %d to %d were stored. %s; or delete %s to go on without those entries",
				path, sound.bytes, next, mark, recoveryAdvice, filepath.Join(dir, markFile))
		}
		if rest := bytes.TrimRight(content[sound.bytes:], "\x00"); len(rest) > 0 {
			logger.Warn("dropping an unfinished write from the end of the raft log", "file", path, "from_index", next, "bytes", len(rest))
			if err := erase(path, sound.bytes, len(rest)); err != nil {
				return err
			}
		}
		// After a crash between closing a segment and noting that, raft-wal would refuse every write.
		if sound.indexStart > 0 {
			closed := &log.Segments[i]
			closed.SealTime, closed.MaxIndex, closed.IndexStart = time.Now(), next-1, sound.indexStart
			log.Segments = append(log.Segments, types.SegmentInfo{
				ID: log.NextSegmentID, BaseIndex: next, MinIndex: next, Codec: info.Codec, SizeLimit: info.SizeLimit, CreateTime: time.Now(),
			})
			log.NextSegmentID++
			return meta.CommitState(log)
		}
	}
	return nil
}

func hasSegment(files []fs.DirEntry) bool {
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".wal" {
			return true
		}
	}
	return false
}

// extent is a segment from its start to the end of some write.
type extent struct {
	bytes   int
	entries uint64
	// indexStart is set if it includes the index with which a segment is closed.
	indexStart uint64
}

// validPrefix is a segment up to the first write whose sum does not match.
func validPrefix(content []byte) (sound extent) {
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	for read := (extent{bytes: segmentHeaderBytes}); read.bytes+frameHeaderBytes <= len(content); {
		start := read.bytes
		kind, number := content[start], binary.LittleEndian.Uint32(content[start+4:])
		read.bytes += frameHeaderBytes
		switch {
		case kind == segment.FrameCommit && number == crc32.Checksum(content[sound.bytes:start], castagnoli):
			sound = read
			continue
		case number > segment.MaxEntrySize:
			return sound
		case kind == segment.FrameEntry:
			read.entries++
		case kind == segment.FrameIndex:
			read.indexStart = uint64(read.bytes)
		default:
			return sound
		}
		read.bytes += (int(number) + frameHeaderBytes - 1) / frameHeaderBytes * frameHeaderBytes
	}
	return sound
}

// erase keeps what is left of an old write from being read as part of a new one.
func erase(path string, from, length int) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(make([]byte, length), int64(from))
	return errors.Join(err, file.Sync(), file.Close())
}
