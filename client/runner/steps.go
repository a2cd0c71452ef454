package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const (
	callTimeout  = 8 * time.Second
	startTimeout = 15 * time.Second
	waitTimeout  = 5 * time.Minute
	// waitPause keeps a Wait that returns at once from spinning.
	waitPause = time.Second
)

// job is a step that has its lane.
type job struct {
	lane    lifecycle.Lane
	perform func()
}

// reserve returns the steps whose lanes are free, and takes those lanes.
func (r *Runner) reserve(ctx context.Context, steps []lifecycle.Step) (ready, afterSave []job) {
	for _, under := range r.busy {
		if (under.step.Action == lifecycle.Acquire || under.step.Action == lifecycle.Start || under.step.Action == lifecycle.Withdraw) && !slices.Contains(steps, under.step) {
			under.cancel()
		}
	}
	alloc := r.input.Alloc
	for _, step := range steps {
		lane := step.Lane()
		if r.busy[lane] != nil {
			continue
		}
		stepCtx, cancel := context.WithCancel(ctx)
		r.busy[lane] = &running{step, cancel}
		next := job{lane, func() {
			status, err := r.perform(ctx, stepCtx, alloc, step)
			if err != nil && ctx.Err() != nil {
				return // the agent is leaving, and the next one repeats the step
			}
			if err != nil && !errors.Is(err, lifecycle.ErrInterrupted) {
				r.node.Logger.Warn("a step failed", "alloc_id", r.id, "task", step.Task, "step", step.Action, "error", err)
			}
			r.change(func() {
				r.free(lane)
				if step.Action != lifecycle.Inspect {
					delete(r.input.Waits, step.Task)
				}
				r.state.Done(r.input, step, status, err)
			})
		}}
		if step.SaveFirst {
			afterSave = append(afterSave, next)
		} else {
			ready = append(ready, next)
		}
	}
	return ready, afterSave
}

func (r *Runner) free(lane lifecycle.Lane) {
	r.busy[lane].cancel()
	delete(r.busy, lane)
}

// perform does one step. The agent ends with life; ctx ends also when the step is no longer wanted.
func (r *Runner) perform(life, ctx context.Context, alloc *model.Allocation, step lifecycle.Step) (status driver.Status, err error) {
	if step.Task == "" {
		return status, r.performOnResource(ctx, step)
	}
	id := driver.TaskID{AllocID: r.id, Task: step.Task, Attempt: step.Attempt}
	d := r.node.driverOf(alloc, step.Task)
	switch step.Action {
	case lifecycle.Start:
		return r.start(life, ctx, d, id)
	case lifecycle.Withdraw:
		r.withdraw(ctx, step.Task)
		return status, life.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch step.Action {
	case lifecycle.Signal:
		if stopper, ok := d.(driver.Stopper); ok && alloc.TaskSpec(step.Task).KillSignal == "" {
			return status, stopper.Stop(ctx, id)
		}
		return status, d.Signal(ctx, id, step.Signal)
	case lifecycle.Kill:
		return status, d.Kill(ctx, id)
	case lifecycle.Destroy:
		return status, d.Destroy(ctx, id)
	}
	return d.Inspect(ctx, id)
}

// watch waits for the end of one attempt.
type watch struct {
	attempt int
	cancel  context.CancelFunc
}

// watchTasks keeps one watch on each running task.
func (r *Runner) watchTasks(ctx context.Context) {
	for name, task := range r.state.Tasks {
		w, watched := r.watches[name]
		if watched && (task.Phase != lifecycle.Running || task.Attempt != w.attempt) {
			w.cancel()
			delete(r.watches, name)
			watched = false
		}
		if !watched && task.Phase == lifecycle.Running {
			ctx, cancel := context.WithCancel(ctx)
			r.watches[name] = watch{task.Attempt, cancel}
			d, id := r.node.driverOf(r.input.Alloc, name), driver.TaskID{AllocID: r.id, Task: name, Attempt: task.Attempt}
			r.helpers.Go(func() { r.watch(ctx, d, id) })
		}
	}
}

func (r *Runner) watch(ctx context.Context, d driver.Driver, id driver.TaskID) {
	for ctx.Err() == nil {
		bounded, cancel := context.WithTimeout(ctx, waitTimeout)
		began := time.Now()
		// Whatever Wait says, it is only a reason to inspect.
		_, _ = d.Wait(bounded, id)
		cancel()
		r.change(func() { r.state.Hint(id.Task) })
		retry.Sleep(ctx, waitPause-time.Since(began))
	}
}

func (n *Node) driverOf(alloc *model.Allocation, task string) driver.Driver {
	name := alloc.TaskSpec(task).Driver
	if d := n.Drivers[name]; d != nil {
		return d
	}
	return missingDriver(name)
}

// missingDriver stands for one that the agent's configuration has dropped. It
// cannot know what became of the tasks that the real one started.
type missingDriver string

func (m missingDriver) err() error {
	return fmt.Errorf("driver %q is not enabled on this node", string(m))
}

func (m missingDriver) Name() string                                        { return string(m) }
func (m missingDriver) Fingerprint(context.Context) driver.Fingerprint      { return driver.Fingerprint{} }
func (m missingDriver) Signal(context.Context, driver.TaskID, string) error { return m.err() }
func (m missingDriver) Kill(context.Context, driver.TaskID) error           { return m.err() }
func (m missingDriver) Destroy(context.Context, driver.TaskID) error        { return m.err() }

func (m missingDriver) Start(context.Context, *driver.Task) (driver.Status, error) {
	return driver.Status{}, m.err()
}

func (m missingDriver) Inspect(context.Context, driver.TaskID) (driver.Status, error) {
	return driver.Status{}, m.err()
}

func (m missingDriver) Wait(context.Context, driver.TaskID) (driver.Status, error) {
	return driver.Status{}, m.err()
}
