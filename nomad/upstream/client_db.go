package upstream

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/drover/drover/internal/boltfile"
)

const (
	// ClientFile is the database in the state directory of upstream's client.
	ClientFile = "state.db"
	// clientLockWait lets an agent that has closed its ports finish exiting.
	clientLockWait = 2 * time.Second
	maxBucketDepth = 8
)

// A clientBucket is a copy of a bucket of the client's database. A nil one is empty.
// It knows which keys were asked for, so that the others can be named.
type clientBucket struct {
	values  map[string]raw
	buckets map[string]*clientBucket
	asked   map[string]bool
}

// names lists the buckets in this one.
func (b *clientBucket) names() []string { return slices.Sorted(maps.Keys(value(b).buckets)) }

// keys lists the values in this one.
func (b *clientBucket) keys() []string { return slices.Sorted(maps.Keys(value(b).values)) }

func (b *clientBucket) bucket(name string) *clientBucket {
	b.pass(name)
	return value(b).buckets[name]
}

// get returns nil if there is no such key.
func (b *clientBucket) get(key string) raw {
	b.pass(key)
	return value(b).values[key]
}

// pass marks keys and buckets as known.
func (b *clientBucket) pass(keys ...string) {
	for _, key := range keys {
		if b != nil {
			b.asked[key] = true
		}
	}
}

// unasked lists the keys and buckets that nobody has asked for.
func (b *clientBucket) unasked() []string {
	return slices.DeleteFunc(slices.Concat(b.keys(), b.names()), func(key string) bool { return b.asked[key] })
}

// decodeKey reads one value of a bucket, strictly. It returns nil if there is no such key.
func decodeKey[T any](d *decoder, b *clientBucket, key string) (*T, error) {
	encoded := b.get(key)
	if encoded == nil {
		return nil, nil
	}
	decoded, err := decodeNested[T](d, encoded)
	if err != nil {
		return nil, fmt.Errorf("its record %.200q: %w", key, err)
	}
	return decoded, nil
}

// decodeNested is decode for bytes whose nesting has not been checked, such as a driver's state in a handle.
func decodeNested[T any](d *decoder, encoded []byte) (*T, error) {
	if _, err := (&scanner{encoded}).skip(0); err != nil {
		return new(T), err
	}
	return decode[T](d, encoded)
}

// ClientDigest tells whether upstream's client has run since an earlier call. It is empty if dir has no database
// of upstream's. Like ReadClient, it fails while an agent has that open.
func ClientDigest(dir string) (digest string, err error) {
	path := filepath.Join(dir, ClientFile)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	// Only the lock matters here: a database that was adopted may be damaged since.
	if err := viewClient(path, func(*bolt.Tx) error { return nil }); errors.Is(err, errClientInUse) {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

var errClientInUse = errors.New("upstream's agent is still running; stop it first, which leaves its tasks running")

func viewClient(path string, look func(*bolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its pages cannot be read (%v)", cause)
		}
	}()
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: clientLockWait})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s is locked: %w", path, errClientInUse)
	} else if err != nil {
		return err
	}
	defer db.Close()
	return db.View(look)
}

func loadClient(path string) (root *clientBucket, _ error) {
	if err := boltfile.Check(path); err != nil {
		return nil, err
	}
	err := viewClient(path, func(tx *bolt.Tx) (err error) {
		root, err = copyBucket(tx.Cursor().Bucket(), 0)
		return err
	})
	return root, err
}

func newClientBucket() *clientBucket {
	return &clientBucket{values: map[string]raw{}, buckets: map[string]*clientBucket{}, asked: map[string]bool{}}
}

func copyBucket(from *bolt.Bucket, depth int) (*clientBucket, error) {
	if depth > maxBucketDepth {
		return nil, errDeep
	}
	b := newClientBucket()
	return b, from.ForEach(func(key, value []byte) (err error) {
		if inner := from.Bucket(key); inner != nil {
			b.buckets[string(key)], err = copyBucket(inner, depth+1)
		} else {
			b.values[string(key)] = bytes.Clone(value)
		}
		return err
	})
}
