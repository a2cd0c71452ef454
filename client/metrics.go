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

// metricsSpan is the longest time between two snapshots over which a rate is
// still taken. It is above common scrape intervals.
const metricsSpan = 10 * time.Minute

// MetricsOptions says what to measure, besides what the client holds in memory.
type MetricsOptions struct{ Host, Tasks bool }

// MetricsSnapshot is the node and its allocations at one moment.
type MetricsSnapshot struct {
	Facts                  model.NodeFacts
	Registered, Ineligible bool
	// Host is nil unless it was measured.
	Host   *usage.Host
	Allocs []AllocMetrics
}

// AllocMetrics is one allocation in a MetricsSnapshot.
type AllocMetrics struct {
	runner.Summary
	runner.Progress
	// Used has the tasks that were measured.
	Used map[string]usage.TaskReading
}

// MetricsSnapshot returns what it could measure, also with an error.
func (c *Client) MetricsSnapshot(ctx context.Context, options MetricsOptions) (*MetricsSnapshot, error) {
	snapshot := &MetricsSnapshot{Facts: c.Facts()}
	c.lease.mu.Lock()
	snapshot.Registered, snapshot.Ineligible = !c.lease.renewedAt.IsZero(), c.lease.ineligible
	c.lease.mu.Unlock()

	runners, totalMHz := c.allocs.runners(), snapshot.Facts.Total.CPU
	snapshot.Allocs = make([]AllocMetrics, len(runners))
	errs := make([]error, len(runners)+1)
	var measuring sync.WaitGroup
	if options.Host {
		measuring.Go(func() { snapshot.Host, errs[len(runners)] = c.metricsGauges.Host(ctx, c.config.AllocDir, totalMHz) })
	}
	for i, r := range runners {
		alloc := &snapshot.Allocs[i]
		alloc.Summary, alloc.Progress = r.Summary(), r.Progress()
		if tasks := measurable(r, ""); options.Tasks && len(tasks) > 0 {
			measuring.Go(func() { alloc.Used, errs[i] = c.metricsGauges.Readings(ctx, tasks, totalMHz) })
		}
	}
	measuring.Wait()
	return snapshot, errors.Join(errs...)
}

// measurable returns the named task, or with "" each, if it runs and its driver can measure it.
func measurable(r *runner.Runner, task string) (tasks []usage.Task) {
	for _, spec := range r.Summary().Alloc.TaskGroup().Tasks {
		d, id, err := r.Running(spec.Name)
		if meter, ok := d.(driver.Meter); ok && err == nil && (task == "" || task == spec.Name) {
			tasks = append(tasks, usage.Task{ID: id, Meter: guardedMeter{meter, d, r}, Limited: driver.IsolationOf(d) != driver.OnHost})
		}
	}
	return tasks
}

// guardedMeter keeps a panic within the allocation that was measured.
type guardedMeter struct {
	meter  driver.Meter
	driver driver.Driver
	runner *runner.Runner
}

func (g guardedMeter) Usage(ctx context.Context, id driver.TaskID) (used driver.Usage, err error) {
	err = g.runner.CallDriver(g.driver, id.Task, func() (err error) {
		used, err = g.meter.Usage(ctx, id)
		return err
	})
	return used, err
}
