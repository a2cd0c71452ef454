// Package store keeps a client's state on disk: its identity, and records that
// are written in shared commits.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/drover/drover/internal/boltfile"
)

const (
	fileName = "drover-client.db"

	formatKey = "format"
	// format rises when older releases would misread the records. migrate.go reads earlier ones.
	format = "2"
)

// Table names a set of records.
type Table string

const (
	// Node holds what is known of the node itself.
	Node Table = "node"
	// Assignments and Progress hold, by allocation ID, what the servers want and
	// how far it has come. They are apart because the first is large and the
	// second changes often.
	Assignments Table = "assignments"
	Progress    Table = "progress"
	// Provisions holds, by allocation ID, what providers have saved.
	Provisions Table = "provisions"
)

// Change puts a record, or deletes it if Value is nil.
type Change struct {
	Table Table
	Key   string
	Value []byte
}

// Store is safe for concurrent use.
type Store struct {
	dir     string
	durable bool
	db      *bolt.DB

	// turn is held by the writer that is committing.
	turn chan struct{}
	mu   sync.Mutex
	next *batch
}

type batch struct {
	changes []Change
	done    chan struct{}
	err     error
}

// Open locks the directory and opens its store. Unless durable is set, writes
// survive the process but not the machine.
func Open(dir string, durable bool) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, fileName)
	if err := boltfile.Check(path); errors.Is(err, boltfile.ErrDamaged) {
		return nil, fmt.Errorf("%w. Move that file away and start the agent again: it then finds its tasks by inspection, "+
			"lets batch work finish and has services replaced", err)
	} else if err != nil {
		return nil, err
	}
	// A child that was forked during the check has the check's lock until it execs.
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, NoSync: !durable, NoGrowSync: !durable})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another agent is using the client state directory %s", dir)
	} else if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	s := &Store{dir: dir, durable: durable, db: db, turn: make(chan struct{}, 1)}
	if err := s.checkFormat(); err != nil {
		db.Close()
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return s, nil
}

func (s *Store) checkFormat() error {
	records, err := s.Read(Node)
	switch found, ok := records[formatKey]; {
	case err != nil:
		return err
	case !ok:
		return errors.Join(s.Write(Change{Node, formatKey, []byte(format)}), s.syncDir())
	case string(found) == format1:
		return s.migrateFormat1()
	case string(found) != format:
		return fmt.Errorf("it has format %q, and this version of Drover reads format %q", found, format)
	}
	return nil
}

// Close waits for a commit that is under way, and unlocks the directory.
func (s *Store) Close() error { return s.db.Close() }

// Read returns all records of a table.
func (s *Store) Read(table Table) (map[string][]byte, error) {
	records := map[string][]byte{}
	err := s.db.View(func(tx *bolt.Tx) error {
		bucket := tx.Bucket([]byte(table))
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(key, value []byte) error {
			records[string(key)] = append([]byte(nil), value...)
			return nil
		})
	})
	return records, err
}

// Write makes all the changes or none. It commits at once if the store is idle;
// writes that arrive during a commit share the next one.
func (s *Store) Write(changes ...Change) error {
	s.mu.Lock()
	first := s.next == nil
	if first {
		s.next = &batch{done: make(chan struct{})}
	}
	b := s.next
	b.changes = append(b.changes, changes...)
	s.mu.Unlock()

	if first {
		s.turn <- struct{}{}
		s.mu.Lock()
		s.next = nil
		s.mu.Unlock()
		b.err = s.db.Update(b.apply)
		close(b.done)
		<-s.turn
	}
	<-b.done
	return b.err
}

func (b *batch) apply(tx *bolt.Tx) error {
	for _, change := range b.changes {
		bucket, err := tx.CreateBucketIfNotExists([]byte(change.Table))
		switch {
		case err != nil:
		case change.Value == nil:
			err = bucket.Delete([]byte(change.Key))
		default:
			err = bucket.Put([]byte(change.Key), change.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) syncDir() error {
	if !s.durable || runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
