package client

import (
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/client/runner"
	"github.com/drover/drover/model"
)

// garbage is an allocation that may be removed.
type garbage struct {
	*local
	runner.Summary
}

// Collect removes the directory and the record of an allocation that has ended.
func (c *Client) Collect(allocID string) error {
	for _, found := range c.garbage() {
		if found.Alloc.ID == allocID {
			return c.remove(found)
		}
	}
	return model.Conflict.Errorf("No such allocation on client, or allocation not eligible for GC")
}

// CollectAll removes every allocation that Collect would.
func (c *Client) CollectAll() { c.removeEach(c.garbage()) }

func (c *Client) collectGarbage() {
	ticker := time.NewTicker(c.config.GCInterval)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.collectSoon:
			c.collectSurplus()
		case <-ticker.C:
			c.collectSurplus()
			c.relieveDisk()
		}
	}
}

// collectSurplus removes what the servers have forgotten, and the oldest of
// what exceeds gc_max_allocs.
func (c *Client) collectSurplus() {
	var doomed, rest []garbage
	all := c.garbage()
	c.mu.Lock()
	for _, found := range all {
		if found.forgotten {
			doomed = append(doomed, found)
		} else {
			rest = append(rest, found)
		}
	}
	surplus := len(c.allocs) - len(doomed) - c.config.GCMaxAllocs
	c.mu.Unlock()
	c.removeEach(append(doomed, rest[:max(0, min(surplus, len(rest)))]...))
}

func (c *Client) relieveDisk() {
	for _, oldest := range c.garbage() {
		disk, err := fingerprint.MeasureDisk(c.config.AllocDir)
		if err != nil {
			c.logger.Warn("cannot measure the allocation directory", "error", err)
			return
		}
		if disk.BytesUsed <= c.config.GCDiskUsageThreshold && disk.InodesUsed <= c.config.GCInodeUsageThreshold {
			return
		}
		c.logger.Info("removing an ended allocation to free disk space", "alloc_id", oldest.Alloc.ID)
		c.removeEach([]garbage{oldest})
	}
}

// garbage lists what may be removed, the longest ended first.
func (c *Client) garbage() (list []garbage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	needed := map[string]bool{}
	for _, alloc := range c.allocs {
		found := garbage{alloc, alloc.Summary()}
		if found.NeedsPrevious {
			needed[found.Alloc.Previous] = true
		}
		if !found.ReleasedAt.IsZero() && alloc.confirmed && !found.awaitsSuccessor() {
			list = append(list, found)
		}
	}
	list = slices.DeleteFunc(list, func(found garbage) bool { return needed[found.Alloc.ID] })
	slices.SortFunc(list, func(a, b garbage) int { return a.ReleasedAt.Compare(b.ReleasedAt) })
	return list
}

// awaitsSuccessor reports whether one that needs the disk may yet come. A node
// hears of a successor only after the release, or after a reschedule delay.
func (g garbage) awaitsSuccessor() bool {
	expected := g.Alloc.Next != "" || (g.Alloc.Wanted() && g.Status == api.AllocClientStatusFailed)
	return expected && runner.KeepsDisk(g.Alloc) && !g.succeeded && !g.forgotten
}

func (c *Client) removeEach(list []garbage) {
	var removals sync.WaitGroup
	slots := make(chan struct{}, c.config.GCParallelDestroys)
	for _, found := range list {
		if slots <- struct{}{}; c.ctx.Err() != nil {
			break
		}
		removals.Go(func() {
			defer func() { <-slots }()
			if err := c.remove(found); err != nil {
				c.logger.Error("cannot collect an allocation", "error", err)
			}
		})
	}
	removals.Wait()
}

func (c *Client) remove(found garbage) error {
	<-found.Done()
	if err := found.Remove(c.ctx); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.allocs, found.Alloc.ID); !found.forgotten {
		c.collected[found.Alloc.ID] = true
	}
	return nil
}
