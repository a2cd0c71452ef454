package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/runner"
	"github.com/drover/drover/client/usage"
	"github.com/drover/drover/model"
)

// metricsSpan is the longest time between two censuses over which a rate is
// still taken. It is above the intervals at which people scrape.
const metricsSpan = 10 * time.Minute

// Measures says what a census measures, besides what it finds in memory.
type Measures struct{ Host, Tasks bool }

// Census is the node and its allocations at one moment.
type Census struct {
	Facts                  model.NodeFacts
	Registered, Ineligible bool
	// Host is nil unless it was measured.
	Host   *usage.Host
	Allocs []AllocCensus
}

// AllocCensus is one allocation in a Census.
type AllocCensus struct {
	runner.Summary
	runner.Progress
	// Used has the tasks that were measured.
	Used map[string]usage.TaskReading
}

// Census returns what it could find out, also with an error.
func (c *Client) Census(ctx context.Context, measures Measures) (*Census, error) {
	census := &Census{Facts: c.Facts()}
	c.lease.mu.Lock()
	census.Registered, census.Ineligible = !c.lease.renewedAt.IsZero(), c.lease.ineligible
	c.lease.mu.Unlock()

	runners, totalMHz := c.allocs.runners(), census.Facts.Total.CPU
	census.Allocs = make([]AllocCensus, len(runners))
	errs := make([]error, len(runners)+1)
	var measuring sync.WaitGroup
	if measures.Host {
		measuring.Go(func() { census.Host, errs[len(runners)] = c.metricsGauges.Host(ctx, c.config.AllocDir, totalMHz) })
	}
	for i, r := range runners {
		alloc := &census.Allocs[i]
		alloc.Summary, alloc.Progress = r.Summary(), r.Progress()
		if tasks := measurable(r, ""); measures.Tasks && len(tasks) > 0 {
			measuring.Go(func() { alloc.Used, errs[i] = c.metricsGauges.Readings(ctx, tasks, totalMHz) })
		}
	}
	measuring.Wait()
	return census, errors.Join(errs...)
}

// measurable returns the named task, or with "" each, if it runs and its driver can measure it.
func measurable(r *runner.Runner, task string) (tasks []usage.Task) {
	for _, spec := range r.Summary().Alloc.TaskGroup().Tasks {
		d, id, err := r.Running(spec.Name)
		if meter, ok := d.(driver.Meter); ok && err == nil && (task == "" || task == spec.Name) {
			tasks = append(tasks, usage.Task{ID: id, Meter: meter, Limited: driver.IsolationOf(d) != driver.OnHost})
		}
	}
	return tasks
}
