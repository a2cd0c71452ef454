package sim

import (
	"bytes"
	"time"

	"github.com/drover/drover/nomad"
	"github.com/drover/drover/nomad/consensus/archive"
)

// backup is a snapshot, with what the operator wanted when it was saved.
type backup struct {
	archive bytes.Buffer
	jobs    []job
}

func (o *operator) save() *backup {
	b := new(backup)
	for _, j := range o.all() {
		b.jobs = append(b.jobs, *j)
	}
	o.ask("save a snapshot", func(leader *nomad.Server) error {
		b.archive.Reset()
		_, err := leader.Replica().SaveArchive(&b.archive)
		return err
	})
	return b
}

// restore waits until the faults are over and every server is there, as raft asks of its users.
func (h *history) restore(b *backup) {
	w, o := h.world, h.operator
	h.mendAll()
	w.await("the servers to agree", 0, func() string { return "" })
	defer w.begin(&w.faults)()
	w.locked(func() {
		w.restoring = true
		clear(w.ledger.stoppedAt)
		clear(w.ledger.ended)
		for _, r := range w.records {
			r.reruns++
		}
	})
	for i, j := range o.all() {
		*j = b.jobs[i]
	}
	o.ask("restore the snapshot", func(leader *nomad.Server) error {
		saved, err := archive.Read(bytes.NewReader(b.archive.Bytes()))
		if err != nil {
			return err
		}
		return leader.Replica().Restore(saved)
	})
	w.await("the restore", 0, func() string { return "" })
	w.locked(func() { w.restoring, w.restoredAt = false, time.Now() })
}
