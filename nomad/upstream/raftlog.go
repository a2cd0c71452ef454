package upstream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// ErrRunning says that upstream's server still holds its directory.
var ErrRunning = errors.New("upstream's server is still running; stop it first")

// Position is a place in raft's log.
type Position struct{ Index, Term uint64 }

// The types of raft's entries.
const (
	raftCommand       = 0
	raftNoop          = 1
	raftBarrier       = 4
	raftConfiguration = 5
)

// An entry of raft's log. The Data of a command is a byte for its type, and a value.
type entry struct {
	Index, Term uint64
	Type        uint8
	Data        []byte
	AppendedAt  time.Time
}

// raftLog is the bucket of raft.db that has the entries, by their index.
type raftLog struct{ bucket *bolt.Bucket }

// viewLog keeps upstream from starting while it looks.
func viewLog(path string, look func(raftLog) error) (err error) {
	// bbolt maps its file into memory and trusts it.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s is damaged: %v", path, cause)
		}
	}()
	// A timeout this short means one try for the lock.
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: time.Nanosecond})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s is locked: %w", path, ErrRunning)
	} else if err != nil {
		return fmt.Errorf("opening %s: %w", path, err)
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		if info, err := os.Stat(path); err != nil {
			return err
		} else if info.Size() < tx.Size() {
			return fmt.Errorf("%s is cut short, to %d of %d bytes", path, info.Size(), tx.Size())
		}
		bucket := tx.Bucket([]byte("logs"))
		if bucket == nil {
			return fmt.Errorf("%s has no log", path)
		}
		return look(raftLog{bucket})
	})
}

var entryFormat = new(codec.MsgpackHandle)

func logKey(index uint64) []byte { return binary.BigEndian.AppendUint64(nil, index) }

// decodeEntry returns nil for the end of the log.
func decodeEntry(key, stored []byte) (*entry, error) {
	if key == nil {
		return nil, nil
	}
	e := new(entry)
	if err := codec.NewDecoderBytes(stored, entryFormat).Decode(e); err != nil || string(key) != string(logKey(e.Index)) || e.AppendedAt.Year() < 0 || e.AppendedAt.Year() > 9000 {
		return nil, fmt.Errorf("its log is damaged at the key %.8x", key)
	}
	return e, nil
}

func (l raftLog) last() (*entry, error) { return decodeEntry(l.bucket.Cursor().Last()) }

// has reports whether the log has an entry at this position.
func (l raftLog) has(at Position) bool {
	e, _ := decodeEntry(l.bucket.Cursor().Seek(logKey(at.Index))) // a damaged one is not it
	return e != nil && e.Index == at.Index && e.Term == at.Term
}

// after returns the entries that continue a snapshot.
func (l raftLog) after(base Position) (entries []*entry, err error) {
	cursor := l.bucket.Cursor()
	for key, stored := cursor.Seek(logKey(base.Index + 1)); key != nil; key, stored = cursor.Next() {
		e, err := decodeEntry(key, stored)
		switch {
		case err != nil:
			return nil, err
		case e.Term < base.Term:
			// A leader sent the snapshot in place of these, which were never committed.
			return entries, nil
		case e.Index != base.Index+1:
			return nil, fmt.Errorf("its log lacks the entries %d to %d, and no snapshot has them", base.Index+1, e.Index-1)
		}
		entries, base = append(entries, e), Position{e.Index, e.Term}
	}
	return entries, nil
}
