package table

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"
)

type pet struct {
	Name, Owner string
	Index       uint64
}

var pets = &Table[pet]{
	Name:     "pets",
	Key:      func(p *pet) string { return Key(p.Name) },
	Modified: func(p *pet) uint64 { return p.Index },
	Indexes:  map[string]func(*pet) []string{"owner": func(p *pet) []string { return []string{Key(p.Owner)} }},
}

func newPets(rows ...*pet) *DB {
	db := NewDB([]*Schema{Marks.Schema(), pets.Schema()})
	for _, row := range rows {
		write(db, row.Index, func(txn *Txn) { pets.Put(txn, row) })
	}
	return db
}

func write(db *DB, index uint64, change func(*Txn)) *Txn {
	txn := db.Write()
	txn.TrackChanges()
	change(txn)
	txn.SetMark(AppliedMark)
	txn.Commit(index)
	return txn
}

func TestAKeyIsNoPrefixOfALongerOne(t *testing.T) {
	rex, tom := &pet{"rex", "al", 2}, &pet{"tom", "alice", 3}
	txn := newPets(rex, tom).Watch()
	must.Eq(t, []*pet{rex}, slices.Collect(pets.Scan(txn, "owner", Key("al"))))
	must.Eq(t, 2, txn.Index())
	must.Eq(t, []*pet{rex, tom}, slices.Collect(pets.Scan(txn, "owner", "al")))
	must.Eq(t, 3, txn.Index())
}

func TestDeletionMovesTheIndexAndIsAChange(t *testing.T) {
	rex := &pet{"rex", "al", 2}
	db := newPets(rex)
	deletion := write(db, 7, func(txn *Txn) { pets.Delete(txn, rex) })
	must.Eq(t, []Change[pet]{{Before: rex}}, pets.Changes(deletion))

	txn := db.Watch()
	must.Nil(t, pets.Get(txn, Key("rex")))
	must.Eq(t, 7, txn.Index())
}

func TestReaderWakesForWhatItRead(t *testing.T) {
	var many []*pet
	for i := range watchLimit + 10 {
		many = append(many, &pet{fmt.Sprintf("pet-%03d", i), "al", 2})
	}
	for _, c := range []struct {
		read    []*pet
		written *pet
		wakes   bool
	}{
		{many[:1], many[0], true},
		{many[:1], many[1], false},
		{many, many[len(many)-1], true},
	} {
		synctest.Test(t, func(t *testing.T) {
			db := newPets(many...)
			reader := db.Watch()
			for _, row := range c.read {
				pets.Get(reader, Key(row.Name))
			}
			write(db, 3, func(txn *Txn) { pets.Put(txn, &pet{c.written.Name, "bo", 3}) })
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			must.Eq(t, c.wakes, reader.Wait(ctx) == nil)
		})
	}
}
