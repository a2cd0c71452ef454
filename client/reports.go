package client

import (
	"context"
	"sync"

	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// maxReportTasks keeps one report, and so one raft entry, to a few hundred KiB.
const maxReportTasks = 100

// reportQueue holds the latest observation of each allocation until the servers have it.
type reportQueue struct {
	added   notify.Chan
	mu      sync.Mutex
	pending map[string]model.Observation
}

func (r *reportQueue) add(allocID string, seen model.Observation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending[allocID] = seen
	r.added.Notify()
}

func (r *reportQueue) unsent(allocID string) (seen model.Observation, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen, found = r.pending[allocID]
	return seen, found
}

func (r *reportQueue) batch() map[string]model.Observation {
	r.mu.Lock()
	defer r.mu.Unlock()
	batch, tasks := map[string]model.Observation{}, 0
	for id, seen := range r.pending {
		batch[id] = seen
		if tasks += len(seen.Tasks); tasks >= maxReportTasks {
			break
		}
	}
	return batch
}

func (r *reportQueue) delivered(batch map[string]model.Observation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, seen := range batch {
		if r.pending[id].Seq == seen.Seq {
			delete(r.pending, id)
		}
	}
}

func (t *allocTable) statusReport(node rpc.NodeCredentials, batch map[string]model.Observation) *rpc.StatusReport {
	t.mu.Lock()
	defer t.mu.Unlock()
	report := &rpc.StatusReport{NodeCredentials: node, Allocs: batch}
	for id := range batch {
		if alloc := t.byID[id]; alloc != nil && alloc.Summary().Stopped || t.collected[id].stopped {
			report.Stopped = append(report.Stopped, id)
		}
	}
	return report
}

// sendReports sends at once when idle. What arrives meanwhile goes in the next report.
func (c *Client) sendReports() {
	if !c.await(c.lease.registered) {
		return
	}
	for backoff := serverBackoff; c.ctx.Err() == nil; {
		batch := c.reports.batch()
		if len(batch) == 0 {
			c.await(c.reports.added)
			continue
		}
		ctx, cancel := context.WithTimeout(c.ctx, rpcTimeout)
		err := c.config.Servers.ReportAllocs(ctx, c.allocs.statusReport(c.credentials, batch))
		cancel()
		if err != nil {
			c.callFailed("reporting allocations", err)
			backoff.Wait(c.ctx)
			continue
		}
		backoff.Reset()
		c.reports.delivered(batch)
		c.allocs.confirm(batch)
	}
}
