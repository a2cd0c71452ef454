package sim

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/drover/drover/model"
)

// checkDisk has the first task of each allocation sign its sticky disk, which must bear the
// signature of the last allocation in its line that ran. It needs the lock.
func (w *world) checkDisk(p *process) {
	r, id := p.record(), p.ID.AllocID
	if !r.Sticky {
		return
	}
	file := filepath.Join(p.SharedDir, "data", "signature")
	found, _ := os.ReadFile(file)
	if writer := w.lastWriter(p); writer != nil && string(found) != writer.ID.AllocID {
		w.broke(dataSurvives, "%s starts without the data of %s; its disk is signed %q", p, writer, found)
	}
	if err := os.WriteFile(file, []byte(id), 0o644); err != nil {
		w.broke(dataSurvives, "%s cannot write: %v", p, err)
	}
	r.disks[id] = p
}

// lastWriter returns the process whose data p must find, or nil if there is none or it may be out of reach.
func (w *world) lastWriter(p *process) *process {
	r := p.record()
	for a := w.ledger.allocs[p.ID.AllocID]; a != nil; a = w.ledger.allocs[a.Previous] {
		m, writer := w.machine(a.NodeName), r.disks[a.ID]
		if r.unfetched[a.ID] || m != p.machine && !r.Migrate || m.givenUp.since(a.CreateTime) || w.restoredSince(a.CreateTime) {
			return nil
		} else if writer != nil {
			return writer
		}
	}
	return nil
}

// fetchDisk stands in for the HTTP request that the servers pass on to another node.
func (m *machine) fetchDisk(ctx context.Context, allocID string) (io.ReadCloser, error) {
	w := m.w
	if err := w.stall(ctx, new(bool), pick(w.noise, 10*ms, 500*ms)); err != nil {
		return nil, err
	}
	var source *machine
	var err error
	w.locked(func() {
		a := w.ledger.latest.Alloc(allocID)
		if a == nil {
			err = model.NotFound.Errorf("no such allocation")
			return
		}
		source = w.machine(a.NodeName)
		if now := time.Now(); source.silenced.since(now) || m.silenced.since(now) {
			err, w.record(a.JobID).unfetched[allocID] = model.Unavailable.Errorf("no path to the node"), true
		}
	})
	if err != nil {
		return nil, err
	}
	agent := source.agent.Load()
	if agent == nil {
		return nil, model.Unavailable.Errorf("the agent is restarting")
	}
	var archive bytes.Buffer
	return io.NopCloser(&archive), agent.ExportDisk(allocID, &archive)
}
