package state

import (
	"fmt"
	"iter"
	"strings"

	"github.com/hashicorp/go-memdb"
)

const primary = "id"

// table gives typed access to one memdb table. Every key is a string, and a
// scan is a prefix of one.
type table[T any] struct {
	name string
	key  func(*T) string
	// modified is the row's ModifyIndex, or nil if readers need none.
	modified func(*T) uint64
	// indexes give a row any number of further keys.
	indexes map[string]func(*T) []string
}

// key joins parts so that no key is a prefix of another with as many parts.
func key(parts ...string) string { return strings.Join(parts, "\x00") + "\x00" }

func (t *table[T]) schema() *memdb.TableSchema {
	indexes := map[string]*memdb.IndexSchema{
		primary: {Name: primary, Unique: true, Indexer: singleIndexer[T]{key: t.key}},
	}
	for name, keys := range t.indexes {
		indexes[name] = &memdb.IndexSchema{Name: name, AllowMissing: true, Indexer: multiIndexer[T]{keys: keys}}
	}
	return &memdb.TableSchema{Name: t.name, Indexes: indexes}
}

// get returns the row with this key, or nil.
func (t *table[T]) get(v *View, key string) *T {
	changed, raw, err := v.txn.FirstWatch(t.name, primary, key)
	mustSucceed(err)
	v.watch(changed)
	if raw == nil {
		t.noteDeletions(v)
		return nil
	}
	return t.noteRow(v, raw)
}

// scan yields, in key order, the rows whose key in the index has this prefix.
// A writer must collect them before it changes the table.
func (t *table[T]) scan(v *View, index, prefix string) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		rows, err := v.txn.Get(t.name, index, prefix)
		mustSucceed(err)
		v.watch(rows.WatchCh())
		t.noteDeletions(v)
		for raw := rows.Next(); raw != nil; raw = rows.Next() {
			if !yield(t.noteRow(v, raw)) {
				return
			}
		}
	}
}

func (t *table[T]) noteRow(v *View, raw any) *T {
	row := raw.(*T)
	if t.modified != nil {
		v.seen = max(v.seen, t.modified(row))
	}
	return row
}

// noteDeletions makes a result's index move when a row goes away.
func (t *table[T]) noteDeletions(v *View) {
	if t.modified == nil || v.changed == nil {
		return
	}
	raw, err := v.txn.First(marks.name, primary, key(deletedMark+t.name))
	mustSucceed(err)
	if raw != nil {
		v.seen = max(v.seen, raw.(*mark).Index)
	}
}

func (t *table[T]) put(w *write, row *T) {
	mustSucceed(w.txn.Insert(t.name, row))
}

func (t *table[T]) delete(w *write, row *T) {
	mustSucceed(w.txn.Delete(t.name, row))
	w.marked[deletedMark+t.name] = true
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
