package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

var errShuttingDown = model.Unavailable.Errorf("the client is shutting down")

// Update applies the latest assignment of the allocation.
func (r *Runner) Update(alloc *model.Allocation, advice rpc.Advice) {
	r.change(func() {
		known := r.input.Alloc
		r.previousHolds = advice.PreviousHolds
		if r.previousGone, r.forgotten = advice.PreviousGone, false; advice.Purged {
			r.input.PurgedAt = cmp.Or(r.input.PurgedAt, r.input.Now)
		}
		// Even a service that failed by itself has been replaced by now, which a restore would undo.
		r.state.Stopped = r.state.Stopped || !alloc.Wanted() && !known.Job.RunsToCompletion()
		r.input.Confirmed = true
		r.input.Dismissed = r.input.Dismissed || alloc.Observed.Released
		r.seq = max(r.seq, alloc.Observed.Seq)
		switch {
		case alloc.WantIndex == known.WantIndex:
		case !sameTasks(alloc, known):
			r.node.Logger.Error("stopping an allocation whose tasks the servers changed in place", "alloc_id", r.id)
			r.input.Dismissed = true
		default:
			r.input.Alloc = assignment(alloc)
		}
	})
}

// sameTasks also compares the drivers, since only the one that started a task can find it.
func sameTasks(alloc, known *model.Allocation) bool {
	return alloc.TaskGroup() != nil && slices.Equal(taskNames(alloc), taskNames(known)) &&
		!slices.ContainsFunc(known.Group().Tasks, func(task *model.Task) bool { return alloc.Group().Task(task.Name).Driver != task.Driver })
}

// ReportAgain repeats the last report if the servers hold an older one.
func (r *Runner) ReportAgain(held model.Observation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if held.Seq < r.reported.Seq {
		r.node.Report(r.id, r.reported)
	}
}

// Dismiss stops an allocation that the servers no longer have, whatever its assignment says.
func (r *Runner) Dismiss() {
	r.change(func() {
		r.input.Confirmed, r.input.Dismissed, r.forgotten = true, true, true
		r.input.PurgedAt = cmp.Or(r.input.PurgedAt, r.input.Now)
	})
}

// SetSilence gives the time of the last good heartbeat, or says with a zero time that they work.
func (r *Runner) SetSilence(since time.Time) {
	r.change(func() { r.input.SilentSince = since })
}

// Reconnected says that the node is back after the servers had missed it.
func (r *Runner) Reconnected() {
	r.change(func() { r.state.Reconnected(r.input) })
}

// RestartRequest says which tasks to restart: the named one, or with none named
// those that run, or with AllTasks every task in the order of its lifecycle hooks.
type RestartRequest struct {
	Task            string
	AllTasks        bool
	NoShutdownDelay bool
}

// Restart returns once the tasks have stopped, to be started again. With no
// task named it restarts those that run, and with all also those that finished.
func (r *Runner) Restart(ctx context.Context, request RestartRequest) (err error) {
	if !request.AllTasks {
		// The request before this one has returned before its tasks were up again.
		bounded, cancel := context.WithTimeout(ctx, startTimeout)
		// A task that is not up by then is refused below.
		_ = r.await(bounded, func() bool { return !r.state.Restarting(r.input, request.Task) })
		if cancel(); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	var stopping []driver.TaskID
	r.change(func() {
		if request.AllTasks {
			stopping, err = r.state.RestartAll(r.input)
		} else {
			stopping, err = r.state.Restart(r.input, request.Task)
		}
		if request.NoShutdownDelay {
			r.state.SkipDelays(stopping)
		}
	})
	if err != nil {
		return err
	}
	return r.await(ctx, func() bool {
		return !slices.ContainsFunc(stopping, func(id driver.TaskID) bool {
			t := r.state.Tasks[id.Task]
			return t.Attempt == id.Attempt && t.Phase == lifecycle.Running
		})
	})
}

// Signal sends a signal to the named task, or to all that run.
func (r *Runner) Signal(ctx context.Context, task, signal string) (err error) {
	if err := (heir{r}).awaitTask(ctx, task); err != nil {
		return err
	}
	var targets []driver.TaskID
	var alloc *model.Allocation
	r.change(func() {
		alloc = r.input.Alloc
		targets, err = r.state.Signal(r.input, task, signal)
	})
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, id := range targets {
		d := r.node.driverOf(alloc, id.Task)
		if failed := r.CallDriver(d, id.Task, func() error { return d.Signal(ctx, id, signal) }); failed != nil {
			err = errors.Join(err, fmt.Errorf("failed to signal task %s: %w", id.Task, failed))
			r.change(func() { r.state.Hint(id.Task) })
		}
	}
	return err
}

// await returns when holds, which runs under the lock, is true.
func (r *Runner) await(ctx context.Context, holds func() bool) error {
	for left := false; ; {
		r.mu.Lock()
		met, changed := holds(), r.changed.Changed()
		r.mu.Unlock()
		if met {
			return nil
		} else if left {
			return errShuttingDown
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.done:
			left = true
		case <-changed:
		}
	}
}

// Output says how far a task is with writing its logs.
type Output struct {
	Started, Ended bool
	// Changed is closed when that may be out of date.
	Changed <-chan struct{}
}

// Output looks at a task that the allocation is known to have.
func (r *Runner) Output(task string) Output {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.state.Tasks[task]
	return Output{Started: !t.StartedAt.IsZero(), Ended: t.Phase == lifecycle.Dead, Changed: r.changed.Changed()}
}

// Summary is what a client needs to know of an allocation.
type Summary struct {
	Alloc *model.Allocation
	// Status is its client status.
	Status     string
	ReleasedAt time.Time
	// NeedsPrevious says that it has yet to take over its predecessor's disk.
	NeedsPrevious bool
	// Began and Stopped are those of lifecycle.State.
	Began, Stopped bool
	// Abandoned says that the servers forgot it while it was wanted, as a restore makes them.
	Abandoned bool
	// Restored are the older allocations that the restore put in its place.
	Restored []string
}

// Summary describes the allocation as it is now.
func (r *Runner) Summary() Summary {
	r.mu.Lock()
	defer r.mu.Unlock()
	status, _ := r.state.Status()
	return Summary{
		Alloc: r.input.Alloc, Status: status, ReleasedAt: r.state.ReleasedAt,
		NeedsPrevious: InheritsDisk(r.input.Alloc) && !r.state.Released() && !r.state.Ready(r.input.Resources),
		Began:         r.state.Began, Stopped: r.state.Stopped && !r.state.WorkDone, Abandoned: r.forgotten && r.input.Alloc.Wanted(),
	}
}
