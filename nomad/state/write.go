package state

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

// write is one command being applied. Its View reads what it has written,
// except for summaries and usage, which it gathers and stores at commit.
type write struct {
	*View
	index   uint64
	now     time.Time
	seed    string
	drawn   int
	outcome model.Outcome

	evaluated map[model.JobKey]bool
	summaries map[model.JobKey]*model.JobSummary
	usages    map[string]*model.Usage
}

func newWrite(db *table.DB, index uint64, stamp model.Stamp) *write {
	return &write{
		View:      &View{txn: db.Write()},
		index:     index,
		now:       stamp.Time.UTC(),
		seed:      stamp.Seed,
		outcome:   model.Outcome{Index: index},
		evaluated: map[model.JobKey]bool{},
		summaries: map[model.JobKey]*model.JobSummary{},
		usages:    map[string]*model.Usage{},
	}
}

func (w *write) commit() {
	storeSummaries(w)
	for _, usage := range w.usages {
		if usage.Amounts[model.AllocSlots] > 0 {
			usages.Put(w.txn, usage)
		} else if stored := usages.Get(w.txn, key(usage.NodeID)); stored != nil {
			usages.Delete(w.txn, stored)
		}
	}
	w.txn.SetMark(table.AppliedMark)
	w.txn.Commit(w.index)
}

func (w *write) newID() string {
	w.drawn++
	return model.DeriveID(w.seed, strconv.Itoa(w.drawn))
}

// capacityGrew has the scheduler look at blocked evaluations again.
func (w *write) capacityGrew() { w.txn.SetMark(capacityMark) }

// edit returns a shallow copy of a stored row, to change and store again.
func edit[T any](row *T) *T {
	clone := *row
	return &clone
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
