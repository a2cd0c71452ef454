package boltfile

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/shoenig/test/must"
	bolt "go.etcd.io/bbolt"
)

func TestCheckTellsADamagedFileFromAUsableOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "some.db")
	must.NoError(t, Check(path))
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true, NoGrowSync: true, PageSize: 4096})
	must.NoError(t, err)
	must.NoError(t, db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucket([]byte("records"))
		for i := 0; i < 50 && err == nil; i++ {
			err = bucket.Put([]byte(strconv.Itoa(i)), make([]byte, 1000))
		}
		return err
	}))
	must.NoError(t, Check(path), must.Sprint("a locked file is for its opener to report"))
	must.NoError(t, db.Close())
	must.NoError(t, Check(path))
	whole, err := os.ReadFile(path)
	must.NoError(t, err)

	for name, content := range map[string][]byte{
		"cut within a page":  whole[:100],
		"cut to one page":    whole[:4096],
		"cut to its header":  whole[:8192],
		"cut by a page":      whole[:len(whole)-4096],
		"zeroed":             append(bytes.Clone(whole[:8192]), make([]byte, len(whole)-8192)...),
		"zeroed in one page": append(append(bytes.Clone(whole[:5*4096]), make([]byte, 4096)...), whole[6*4096:]...),
		"another kind":       bytes.Repeat([]byte("text"), 8192),
	} {
		path := filepath.Join(t.TempDir(), "some.db")
		must.NoError(t, os.WriteFile(path, content, 0o600))
		err := Check(path)
		must.ErrorIs(t, err, ErrDamaged, must.Sprint(name))
		must.ErrorContains(t, err, path+" is damaged")
	}
}
