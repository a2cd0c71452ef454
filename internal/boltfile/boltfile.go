// Package boltfile checks a bbolt file before it is opened. bbolt maps its file into
// memory and trusts it, so one that is cut short or overwritten would crash the process.
package boltfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// ErrDamaged marks a file that bbolt cannot use. The caller adds the way out.
var ErrDamaged = errors.New("is damaged")

// Check reads the whole file and changes nothing. Its error names the file. A file that is
// missing, empty or locked passes: opening it makes a new one, or reports the lock.
func Check(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	} else if err != nil {
		return err
	}
	switch err := read(path); {
	case err == nil, errors.Is(err, bolterrors.ErrTimeout):
		return nil
	case errors.As(err, new(*fs.PathError)):
		return err
	default:
		return fmt.Errorf("%s %w: %w", path, ErrDamaged, err)
	}
}

func read(path string) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its pages cannot be read (%v)", cause)
		}
	}()
	// The first look touches only the two pages at the start, which say how many there are.
	err = view(path, false, func(tx *bolt.Tx) error {
		info, err := os.Stat(path)
		if err == nil && info.Size() < tx.Size() {
			return fmt.Errorf("it is cut short, to %d of %d bytes", info.Size(), tx.Size())
		}
		return err
	})
	if err != nil {
		return err
	}
	return view(path, true, func(tx *bolt.Tx) error {
		return tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error { return walk(bucket) })
	})
}

func view(path string, withFreelist bool, look func(*bolt.Tx) error) error {
	// A timeout this short means one try for the lock.
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, PreLoadFreelist: withFreelist, Timeout: time.Nanosecond})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(look)
}

// walk visits every page of a bucket.
func walk(bucket *bolt.Bucket) error {
	return bucket.ForEachBucket(func(name []byte) error { return walk(bucket.Bucket(name)) })
}
