// Package state is the servers' replicated state: tables in go-memdb, the
// commands that change them, blocking reads and snapshots.
//
// Apply is deterministic. It reads no clock and draws no random number, and
// visits maps in key order wherever the order could show.
package state

import (
	"context"
	"sync/atomic"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

// Store holds the state. One goroutine applies commands; any number may read.
type Store struct {
	db   atomic.Pointer[table.DB]
	feed Feed
}

// New returns an empty store.
func New() *Store {
	store := &Store{}
	store.db.Store(newDatabase())
	return store
}

// View returns the state as it is now. It never changes afterwards.
func (s *Store) View() *View { return &View{txn: s.db.Load().Read()} }

// Watch returns a View that remembers what is read from it, for Index and Wait.
func (s *Store) Watch() *View { return &View{txn: s.db.Load().Watch()} }

// Block runs query until what it read is newer than minIndex, it fails, or ctx
// ends. It returns the index and error of the last run.
func (s *Store) Block(ctx context.Context, minIndex uint64, query func(*View) error) (uint64, error) {
	for {
		view := s.Watch()
		err := query(view)
		// A missing object is a result like any other: it may yet appear.
		failed := err != nil && model.KindOf(err) != model.NotFound
		index, replaced := view.Index(), view.Replaced()
		if failed || index > minIndex || view.Wait(ctx) != nil {
			return index, err
		}
		// A restore can take indexes back, and the caller must hear of that too.
		if s.View().Replaced() != replaced {
			minIndex = 0
		}
	}
}

// Apply carries out the command of one raft entry. On an error, which every
// server gets alike, nothing has changed.
func (s *Store) Apply(index uint64, stamp model.Stamp, cmd model.Command) (model.Outcome, error) {
	w := newWrite(s.db.Load(), index, stamp)
	defer w.txn.Abort()
	if s.feed != nil {
		w.txn.TrackChanges()
	}
	if err := w.apply(cmd); err != nil {
		return model.Outcome{Index: index}, err
	}
	w.commit()
	if s.feed != nil {
		s.publish(w, cmd)
	}
	return w.outcome, nil
}
