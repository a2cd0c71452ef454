package client

import (
	"fmt"
	"maps"
	"path/filepath"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/runner"
	"github.com/drover/drover/model"
)

func (c *Client) followAssignments() {
	if !c.await(c.lease.registered) {
		return
	}
	for backoff := serverBackoff; ; {
		err := c.config.Servers.WatchAssignments(c.ctx, c.credentials, func(set *model.Assignments) error {
			if err := c.assign(set); err != nil {
				c.logger.Warn("ignoring a server's assignments", "error", err)
				return err
			}
			backoff.Reset()
			return nil
		})
		c.callFailed("following assignments", err)
		if !backoff.Wait(c.ctx) {
			return
		}
	}
}

// callFailed leaves complaining about absent servers to the heartbeat.
func (c *Client) callFailed(doing string, err error) {
	switch kind := model.KindOf(err); {
	case c.ctx.Err() != nil:
	case kind == model.Unregistered:
		c.lease.renewSoon.Notify()
	case kind == model.Denied || kind == model.Invalid:
		c.logger.Error("the servers refused a request", "while", doing, "error", err)
	default:
		c.logger.Debug("a request to the servers failed", "while", doing, "error", err)
	}
}

// assign refuses a full set that is out of date, and with it the changes that
// would follow on its stream.
func (c *Client) assign(set *model.Assignments) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if set.Full && set.Index < c.index {
		return fmt.Errorf("they are from index %d, and this node has seen index %d", set.Index, c.index)
	}
	if c.index = max(c.index, set.Index); c.closing {
		return nil
	}
	for _, alloc := range set.Allocs {
		c.assignOne(alloc)
	}
	for _, id := range set.Removed {
		c.forget(id)
	}
	if set.Full {
		c.forgetOthers(set.Allocs)
		c.catchUp(set.Allocs)
	}
	c.collectSoon.Notify()
	return nil
}

func (c *Client) assignOne(alloc *model.Allocation) {
	switch known := c.allocs[alloc.ID]; {
	case known != nil:
		known.Update(alloc)
		known.confirmed = known.confirmed || alloc.Observed.Released
	case alloc.Observed.Released || c.collected[alloc.ID]:
	case alloc.Job == nil || alloc.TaskGroup() == nil || !isID(alloc.ID):
		c.logger.Error("ignoring an assignment without a task group or a proper ID", "alloc_id", alloc.ID)
	default:
		r := runner.New(c.node, alloc)
		r.SetSilence(c.silentSince)
		c.allocs[alloc.ID] = &local{Runner: r}
		c.work.Go(func() { r.Run(c.ctx) })
	}
	c.noteSuccessor(alloc)
}

// catchUp tells servers that were restored from a snapshot what has happened since.
func (c *Client) catchUp(allocs []*model.Allocation) {
	for _, alloc := range allocs {
		if known := c.allocs[alloc.ID]; known != nil {
			known.ReportAgain(alloc.Observed)
		} else if c.collected[alloc.ID] && !alloc.Observed.Released {
			c.reports.add(alloc.ID, model.Observation{
				Seq: alloc.Observed.Seq + 1, Status: api.AllocClientStatusFailed, Released: true,
				Description: "It has ended, and its node no longer has a record of how",
			})
		}
	}
}

// isID reports whether text can name a directory of its own.
func isID(text string) bool {
	return filepath.IsLocal(text) && filepath.Base(text) == text && text != "."
}

func (c *Client) noteSuccessor(alloc *model.Allocation) {
	if previous := c.allocs[alloc.Previous]; previous != nil {
		previous.succeeded = true
	}
}

func (c *Client) forget(id string) {
	delete(c.collected, id)
	if alloc := c.allocs[id]; alloc != nil {
		alloc.forgotten = true
		alloc.Dismiss()
	}
}

func (c *Client) forgetOthers(kept []*model.Allocation) {
	listed := make(map[string]bool, len(kept))
	for _, alloc := range kept {
		listed[alloc.ID] = true
	}
	for id := range c.allocs {
		if !listed[id] {
			c.forget(id)
		}
	}
	maps.DeleteFunc(c.collected, func(id string, _ bool) bool { return !listed[id] })
}
