// Package table gives typed access to go-memdb tables, and tracks what a reader
// has read so that it can wait for a change. Every key is a string, and a scan
// takes a prefix of one.
package table

import (
	"fmt"
	"iter"
	"strings"

	"github.com/hashicorp/go-memdb"
)

// Primary names the index of a table's own key.
const Primary = "id"

// Table describes rows of type T. A stored row is shared, and is never changed in place.
type Table[T any] struct {
	Name string
	Key  func(*T) string
	// Modified is the row's ModifyIndex, or nil if readers need none.
	Modified func(*T) uint64
	// Indexes give a row any number of further keys.
	Indexes map[string]func(*T) []string
}

// Key joins parts so that no key is a prefix of another with as many parts.
func Key(parts ...string) string { return strings.Join(parts, "\x00") + "\x00" }

// Schema describes the table to NewDB.
func (t *Table[T]) Schema() *Schema {
	indexes := map[string]*memdb.IndexSchema{
		Primary: {Name: Primary, Unique: true, Indexer: singleIndexer[T]{key: t.Key}},
	}
	for name, keys := range t.Indexes {
		indexes[name] = &memdb.IndexSchema{Name: name, AllowMissing: true, Indexer: multiIndexer[T]{keys: keys}}
	}
	return &Schema{Name: t.Name, Indexes: indexes}
}

// Get returns the row with this key, or nil.
func (t *Table[T]) Get(txn *Txn, key string) *T {
	changed, raw, err := txn.memdb.FirstWatch(t.Name, Primary, key)
	mustSucceed(err)
	txn.watch(changed)
	if raw == nil {
		t.noteDeletions(txn)
		return nil
	}
	return t.noteRow(txn, raw.(*T))
}

// Scan yields, in key order, the rows whose key in the index has this prefix.
// A writer must collect them before it changes the table.
func (t *Table[T]) Scan(txn *Txn, index, prefix string) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		rows, err := txn.memdb.Get(t.Name, index, prefix)
		mustSucceed(err)
		txn.watch(rows.WatchCh())
		t.noteDeletions(txn)
		for raw := rows.Next(); raw != nil; raw = rows.Next() {
			if !yield(t.noteRow(txn, raw.(*T))) {
				return
			}
		}
	}
}

// First returns the first row that Scan would yield, or nil.
func (t *Table[T]) First(txn *Txn, index, prefix string) *T {
	for row := range t.Scan(txn, index, prefix) {
		return row
	}
	return nil
}

// Put adds a row, or replaces the one with its key.
func (t *Table[T]) Put(txn *Txn, row *T) { mustSucceed(txn.memdb.Insert(t.Name, row)) }

// Delete removes a row, which must exist.
func (t *Table[T]) Delete(txn *Txn, row *T) {
	mustSucceed(txn.memdb.Delete(t.Name, row))
	t.MarkDeletion(txn)
}

// MarkDeletion moves the index of the table's lists, as the loss of a row does.
func (t *Table[T]) MarkDeletion(txn *Txn) { txn.SetMark(deletedMark + t.Name) }

func (t *Table[T]) noteRow(txn *Txn, row *T) *T {
	if t.Modified != nil {
		txn.seen = max(txn.seen, t.Modified(row))
	}
	return row
}

// noteDeletions makes a result's index move when a row goes away.
func (t *Table[T]) noteDeletions(txn *Txn) {
	if t.Modified != nil && txn.changed != nil {
		txn.seen = max(txn.seen, txn.peekMark(deletedMark+t.Name))
	}
}

// Change is one row's change. Before is nil for a new row, After for a deleted one.
type Change[T any] struct{ Before, After *T }

// Row is the row as it was last seen.
func (c Change[T]) Row() *T {
	if c.After != nil {
		return c.After
	}
	return c.Before
}

// Changes lists what a committed transaction did to this table, if it tracked that.
func (t *Table[T]) Changes(txn *Txn) (changes []Change[T]) {
	for _, change := range txn.changes {
		if change.Table == t.Name {
			before, _ := change.Before.(*T)
			after, _ := change.After.(*T)
			changes = append(changes, Change[T]{before, after})
		}
	}
	return changes
}

// mustSucceed guards memdb calls, which fail only on a mistake in the schema.
func mustSucceed(err error) {
	if err != nil {
		panic(fmt.Sprintf("state store: %v", err))
	}
}

type stringArgument struct{}

func (stringArgument) FromArgs(args ...any) ([]byte, error) {
	return []byte(args[0].(string)), nil
}

type singleIndexer[T any] struct {
	stringArgument
	key func(*T) string
}

func (i singleIndexer[T]) FromObject(raw any) (bool, []byte, error) {
	return true, []byte(i.key(raw.(*T))), nil
}

type multiIndexer[T any] struct {
	stringArgument
	keys func(*T) []string
}

func (i multiIndexer[T]) FromObject(raw any) (bool, [][]byte, error) {
	var encoded [][]byte
	for _, key := range i.keys(raw.(*T)) {
		encoded = append(encoded, []byte(key))
	}
	return len(encoded) > 0, encoded, nil
}
