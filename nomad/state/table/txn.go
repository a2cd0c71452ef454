package table

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/go-memdb"
)

// watchLimit bounds the channels that one waiting reader holds. Past it, the
// reader wakes on every write.
const watchLimit = 256

// Mark remembers the last index at which something happened.
type Mark struct {
	Name  string
	Index uint64
}

// Marks must be among the tables of every DB.
var Marks = &Table[Mark]{Name: "marks", Key: func(m *Mark) string { return Key(m.Name) }}

const (
	// AppliedMark moves with every write.
	AppliedMark = "applied"
	// deletedMark, followed by a table's name, moves when a row is deleted.
	deletedMark = "deleted/"
)

// Schema is a table without its row type.
type Schema = memdb.TableSchema

// DB holds the tables. One goroutine writes; any number may read.
type DB struct {
	memdb    *memdb.MemDB
	replaced chan struct{}
}

// NewDB returns a database with these tables, all empty.
func NewDB(tables []*Schema) *DB {
	schema := &memdb.DBSchema{Tables: map[string]*Schema{}}
	for _, t := range tables {
		schema.Tables[t.Name] = t
	}
	db, err := memdb.NewMemDB(schema)
	mustSucceed(err)
	return &DB{memdb: db, replaced: make(chan struct{})}
}

// Retire wakes every waiting reader, since another database has taken this one's place.
func (db *DB) Retire() { close(db.replaced) }

// Txn is the database at one moment, for one goroutine.
type Txn struct {
	memdb    *memdb.Txn
	replaced <-chan struct{}

	// A watching reader gathers these.
	changed memdb.WatchSet
	seen    uint64

	// A writer gathers these.
	marked  map[string]bool
	changes memdb.Changes
}

// Read returns the database as it is now. It never changes afterwards.
func (db *DB) Read() *Txn { return &Txn{memdb: db.memdb.Txn(false), replaced: db.replaced} }

// Watch is Read, but remembers what is read, for Index and Wait.
func (db *DB) Watch() *Txn {
	txn := db.Read()
	txn.changed = memdb.NewWatchSet()
	txn.changed.Add(txn.replaced)
	return txn
}

// Write starts a transaction that reads its own writes. Commit or Abort must follow.
func (db *DB) Write() *Txn { return &Txn{memdb: db.memdb.Txn(true), marked: map[string]bool{}} }

// TrackChanges makes Table.Changes work. It must come before the first write.
func (txn *Txn) TrackChanges() { txn.memdb.TrackChanges() }

// SetMark moves a mark to the index at which the transaction is committed.
func (txn *Txn) SetMark(name string) { txn.marked[name] = true }

// Commit makes the writes visible.
func (txn *Txn) Commit(index uint64) {
	for name := range txn.marked {
		Marks.Put(txn, &Mark{Name: name, Index: index})
	}
	txn.memdb.Commit()
	txn.changes = txn.memdb.Changes()
}

// Abort drops the writes. After Commit it does nothing.
func (txn *Txn) Abort() { txn.memdb.Abort() }

// Mark returns the index of a mark, or 0, and watches it.
func (txn *Txn) Mark(name string) uint64 {
	if mark := Marks.Get(txn, Key(name)); mark != nil {
		return mark.Index
	}
	return 0
}

// peekMark is Mark without the watch.
func (txn *Txn) peekMark(name string) uint64 { return txn.Unwatched().Mark(name) }

// Unwatched returns the same state, for reads that Index and Wait should ignore.
func (txn *Txn) Unwatched() *Txn { return &Txn{memdb: txn.memdb, replaced: txn.replaced} }

// Replaced is closed once the database is retired.
func (txn *Txn) Replaced() <-chan struct{} { return txn.replaced }

// Index is the last change to anything that was read. It is never 0, which a
// blocking query would take for "do not block".
func (txn *Txn) Index() uint64 { return max(txn.seen, 1) }

func (txn *Txn) watch(changed <-chan struct{}) {
	if txn.changed == nil || len(txn.changed) > watchLimit {
		return
	}
	if len(txn.changed) == watchLimit {
		var err error
		changed, _, err = txn.memdb.FirstWatch(Marks.Name, Primary, Key(AppliedMark))
		mustSucceed(err)
	}
	txn.changed.Add(changed)
}

// Wait returns when something that was read may have changed, or with ctx's error.
func (txn *Txn) Wait(ctx context.Context) error {
	changed := txn.changed
	var few [4]<-chan struct{}
	if len(changed) > len(few) {
		return changed.WatchCtx(ctx)
	}
	// Every node's stream waits here, and memdb's wait takes more time and stack.
	_ = slices.AppendSeq(few[:0], maps.Keys(changed))
	select {
	case <-few[0]:
	case <-few[1]:
	case <-few[2]:
	case <-few[3]:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}
