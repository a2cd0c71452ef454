package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/client/runner"
	"github.com/drover/drover/model"
)

// displacedRetention is how long the disk of an allocation that a restore has displaced waits for a successor.
const displacedRetention = 10 * time.Minute

// garbage is an allocation that may be removed.
type garbage struct {
	*localAlloc
	runner.Summary
}

// Collect removes the directory and the record of an allocation that has ended.
func (c *Client) Collect(allocID string) error {
	for _, found := range c.allocs.garbage() {
		if found.Alloc.ID == allocID {
			return c.allocs.remove(c.ctx, found)
		}
	}
	return model.Conflict.Errorf("No such allocation on client, or allocation not eligible for GC")
}

// CollectAll removes every allocation that Collect would.
func (c *Client) CollectAll() { c.gc.removeEach(c.ctx, c.allocs.garbage()) }

// collector removes ended allocations when there are too many, or the disk is full.
type collector struct {
	config *Config
	allocs *allocTable
	logger hclog.Logger
}

func (c *collector) run(ctx context.Context) {
	ticker := time.NewTicker(c.config.GCInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.allocs.collectSoon:
			c.collectSurplus(ctx)
		case <-ticker.C:
			c.collectSurplus(ctx)
			c.freeDiskSpace(ctx)
		}
	}
}

// collectSurplus removes what the servers have forgotten, and the oldest of
// what exceeds gc_max_allocs.
func (c *collector) collectSurplus(ctx context.Context) {
	c.removeEach(ctx, c.allocs.surplus(c.config.GCMaxAllocs))
}

func (t *allocTable) surplus(limit int) []garbage {
	var forgotten, rest []garbage
	all := t.garbage()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, found := range all {
		if found.forgotten {
			forgotten = append(forgotten, found)
		} else {
			rest = append(rest, found)
		}
	}
	surplus := len(t.byID) - len(forgotten) - limit
	return append(forgotten, rest[:max(0, min(surplus, len(rest)))]...)
}

func (c *collector) freeDiskSpace(ctx context.Context) {
	for _, oldest := range c.allocs.garbage() {
		disk, err := fingerprint.MeasureDisk(c.config.AllocDir)
		if err != nil {
			c.logger.Warn("cannot measure the allocation directory", "error", err)
			return
		}
		if disk.BytesUsed <= c.config.GCDiskUsageThreshold && disk.InodesUsed <= c.config.GCInodeUsageThreshold {
			return
		}
		c.logger.Info("removing an ended allocation to free disk space", "alloc_id", oldest.Alloc.ID)
		c.removeEach(ctx, []garbage{oldest})
	}
}

// garbage lists what may be removed, the longest ended first.
func (t *allocTable) garbage() (list []garbage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.deferred != nil {
		return nil // upstream starts its tasks again in their directories
	}
	all, needed := t.summariesLocked(), map[string]bool{}
	for id, alloc := range t.byID {
		found := garbage{alloc, all[id]}
		// One that never ran may leave the data to its own successor.
		if found.NeedsPrevious || !found.Began && runner.InheritsDisk(found.Alloc) && found.awaitsSuccessor() {
			for _, source := range runner.FindDiskSources(all, found.Alloc).All() {
				needed[source] = true
			}
		}
		if !found.ReleasedAt.IsZero() && alloc.confirmed && !found.awaitsSuccessor() {
			list = append(list, found)
		}
	}
	list = slices.DeleteFunc(list, func(found garbage) bool { return needed[found.Alloc.ID] })
	slices.SortFunc(list, func(a, b garbage) int { return a.ReleasedAt.Compare(b.ReleasedAt) })
	return list
}

// awaitsSuccessor reports whether a replacement that needs the disk may still arrive. A node
// hears of one only after the release, or after a reschedule delay.
func (g garbage) awaitsSuccessor() bool {
	if g.forgotten {
		return g.displaced && g.Abandoned && runner.KeepsDisk(g.Alloc) && time.Since(g.ReleasedAt) < displacedRetention
	}
	expected := g.Alloc.Next != "" || g.Alloc.Wanted() && (g.Status == api.AllocClientStatusFailed || g.Stopped)
	return expected && runner.KeepsDisk(g.Alloc) && !g.hasSuccessor
}

func (c *collector) removeEach(ctx context.Context, list []garbage) {
	var removals sync.WaitGroup
	slots := make(chan struct{}, c.config.GCParallelDestroys)
	for _, found := range list {
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		removals.Go(func() {
			defer func() { <-slots }()
			if err := c.allocs.remove(ctx, found); err != nil {
				c.logger.Error("cannot collect an allocation", "error", err)
			}
		})
	}
	removals.Wait()
}

func (t *allocTable) remove(ctx context.Context, found garbage) error {
	<-found.Done()
	if err := found.Remove(ctx); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if delete(t.byID, found.Alloc.ID); !found.forgotten {
		t.collected[found.Alloc.ID] = ending{found.Status, found.Stopped}
	}
	return nil
}
