package store

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/shoenig/test/must"
)

func open(t *testing.T, dir string) *Store {
	s, err := Open(dir, true)
	must.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestConcurrentWritesAreAllKept(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	var writers sync.WaitGroup
	for i := range 50 {
		writers.Go(func() { must.NoError(t, s.Write(Change{Progress, fmt.Sprint(i), []byte("x")})) })
	}
	writers.Wait()
	must.NoError(t, s.Write(Change{Table: Progress, Key: "0"}))
	must.NoError(t, s.Close())
	records, err := open(t, dir).Read(Progress)
	must.NoError(t, err)
	must.MapLen(t, 49, records)
}

func TestOpenRefuses(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	_, err := Open(dir, true)
	must.ErrorContains(t, err, "another agent")

	must.NoError(t, s.Write(Change{Node, formatKey, []byte("99")}))
	must.NoError(t, s.Close())
	_, err = Open(dir, true)
	must.ErrorContains(t, err, `format "99"`)
}

func TestIdentityKeepsAnOperatorsID(t *testing.T) {
	const id = "0a1b2c3d-0000-1111-2222-333344445555"
	for text, valid := range map[string]bool{id: true, "\ufeff" + id + "\r\n": true, "\t" + id + " \n\n": true, "node-1": false} {
		dir := t.TempDir()
		must.NoError(t, os.WriteFile(filepath.Join(dir, "client-id"), []byte(text), 0o600))
		s := open(t, dir)
		first, err := s.Identity("")
		if !valid {
			must.ErrorContains(t, err, "client-id")
			continue
		}
		must.NoError(t, err)
		must.Eq(t, id, first.NodeID)
		must.UUIDv4(t, first.Secret)
		second, err := s.Identity("")
		must.NoError(t, err)
		must.Eq(t, first, second)
	}
}
