package client

import (
	"context"
	"sync"

	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/model"
)

// maxReportTasks keeps one report, and so one raft entry, to a few hundred KiB.
const maxReportTasks = 100

// reports holds the latest observation of each allocation until the servers have it.
type reports struct {
	added   notify.Chan
	mu      sync.Mutex
	pending map[string]model.Observation
}

func (r *reports) add(allocID string, seen model.Observation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending[allocID] = seen
	r.added.Notify()
}

func (r *reports) unsent(allocID string) (seen model.Observation, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen, found = r.pending[allocID]
	return seen, found
}

func (r *reports) batch() map[string]model.Observation {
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

func (r *reports) delivered(batch map[string]model.Observation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, seen := range batch {
		if r.pending[id].Seq == seen.Seq {
			delete(r.pending, id)
		}
	}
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
		err := c.config.Servers.ReportAllocs(ctx, &model.StatusReport{NodeCredentials: c.credentials, Allocs: batch})
		cancel()
		if err != nil {
			c.callFailed("reporting allocations", err)
			backoff.Wait(c.ctx)
			continue
		}
		backoff.Reset()
		c.reports.delivered(batch)
		c.confirm(batch)
	}
}

func (c *Client) confirm(batch map[string]model.Observation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, seen := range batch {
		if alloc := c.allocs[id]; alloc != nil && seen.Released {
			alloc.confirmed = true
			c.collectSoon.Notify()
		}
	}
}
