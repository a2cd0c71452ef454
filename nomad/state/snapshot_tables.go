package state

import (
	"fmt"
	"reflect"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

// savedTable is a table, with the way that its rows go into a snapshot and come back.
type savedTable struct {
	schema *table.Schema
	// since is set for a table that came after the first cluster version. It must be empty until then.
	since model.ClusterVersion
	// row is the type that is encoded, for the test that guards the format.
	row  reflect.Type
	save func(*table.Txn, *snapshotWriter) error
	load func(*table.Txn, *snapshotReader, record) error
}

func savedAs[T any](t *table.Table[T], save func(*snapshotWriter, *T) error, load func(*snapshotReader, record) (*T, error)) savedTable {
	return savedTable{
		schema: t.Schema(),
		row:    reflect.TypeFor[T](),
		save: func(txn *table.Txn, out *snapshotWriter) error {
			for row := range t.Scan(txn, primary, "") {
				if err := save(out, row); err != nil {
					return err
				}
			}
			return nil
		},
		load: func(txn *table.Txn, in *snapshotReader, rec record) error {
			row, err := load(in, rec)
			if err == nil {
				t.Put(txn, row)
			}
			return err
		},
	}
}

// plain saves each row as it is.
func plain[T any](t *table.Table[T]) savedTable {
	return savedAs(t, func(out *snapshotWriter, row *T) error { return out.write(t.Name, 0, row) }, decodeRow[T])
}

// ofJobs saves each row as a reference to a job record.
func ofJobs(t *table.Table[model.Job]) savedTable {
	return savedAs(t,
		func(out *snapshotWriter, job *model.Job) error { return out.writeWithJob(t.Name, job, nil) },
		func(in *snapshotReader, rec record) (*model.Job, error) { return in.job(rec.Job) })
}

// ofAllocs saves each row with a reference to the record of its job.
func ofAllocs(t *table.Table[model.Allocation]) savedTable {
	return savedAs(t,
		func(out *snapshotWriter, alloc *model.Allocation) error {
			return out.writeWithJob(t.Name, alloc.Job, alloc)
		},
		decodeAlloc)
}

// ofUsages saves each row in its stored form.
func ofUsages(t *table.Table[model.Usage]) savedTable {
	saved := savedAs(t,
		func(out *snapshotWriter, usage *model.Usage) error { return out.write(t.Name, 0, usage.Stored()) },
		func(in *snapshotReader, rec record) (*model.Usage, error) {
			stored, err := decodeRow[model.StoredUsage](in, rec)
			if err != nil {
				return nil, err
			}
			return stored.Usage(), nil
		})
	saved.row = reflect.TypeFor[model.StoredUsage]()
	return saved
}

func decodeRow[T any](_ *snapshotReader, rec record) (*T, error) {
	row := new(T)
	if err := model.DecodeStored(rec.Row, row); err != nil {
		return nil, fmt.Errorf("corrupt record: %w", err)
	}
	return row, nil
}

func decodeAlloc(in *snapshotReader, rec record) (*model.Allocation, error) {
	alloc, err := decodeRow[model.Allocation](in, rec)
	if err != nil {
		return nil, err
	}
	if sibling := in.lastAllocs[rec.Job]; sibling != nil {
		alloc.ShareWith(sibling)
	}
	in.lastAllocs[rec.Job] = alloc
	alloc.Job, err = in.job(rec.Job)
	return alloc, err
}
