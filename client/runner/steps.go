package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/model"
)

const (
	callTimeout  = 8 * time.Second
	startTimeout = 15 * time.Second
)

// reservedStep is a step whose lane has been reserved.
type reservedStep struct {
	lane    lifecycle.Lane
	perform func()
}

// reserve returns the steps whose lanes are free, and takes those lanes.
func (r *Runner) reserve(ctx context.Context, steps []lifecycle.Step) (ready, afterSave []reservedStep) {
	for _, active := range r.busy {
		if (active.step.Action == lifecycle.Acquire || active.step.Action == lifecycle.Start || active.step.Action == lifecycle.Withdraw) && !slices.Contains(steps, active.step) {
			active.cancel()
		}
	}
	alloc := r.input.Alloc
	for _, step := range steps {
		lane := step.Lane()
		if r.busy[lane] != nil {
			continue
		}
		stepCtx, cancel := context.WithCancel(ctx)
		r.busy[lane] = &activeStep{step, cancel}
		next := reservedStep{lane, func() {
			status, err := r.perform(ctx, stepCtx, alloc, step)
			if err != nil && ctx.Err() != nil {
				return // the agent is stopping, and the next one repeats the step
			}
			if err != nil && !errors.Is(err, lifecycle.ErrInterrupted) {
				r.node.Logger.Warn("a step failed", "alloc_id", r.id, "task", step.Task, "step", step.Action, "error", err)
			}
			r.change(func() {
				r.busy.free(lane)
				if step.Action != lifecycle.Inspect && step.Action != lifecycle.TakeOver {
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

// lanes holds the step that is under way in each lane.
type lanes map[lifecycle.Lane]*activeStep

func (l lanes) free(lane lifecycle.Lane) {
	l[lane].cancel()
	delete(l, lane)
}

// perform does one step. agentCtx ends when the agent stops, and ctx also when the step is no longer wanted.
func (r *Runner) perform(agentCtx, ctx context.Context, alloc *model.Allocation, step lifecycle.Step) (status driver.Status, err error) {
	if step.Task == "" {
		return status, r.provisions.perform(ctx, step)
	}
	if step.Action == lifecycle.Withdraw {
		r.provisions.withdraw(ctx, step.Task)
		return status, agentCtx.Err()
	}
	id := driver.TaskID{AllocID: r.id, Task: step.Task, Attempt: step.Attempt}
	d := r.node.driverOf(alloc, step.Task)
	err = r.CallDriver(d, step.Task, func() (err error) {
		switch step.Action {
		case lifecycle.Start:
			status, err = starter{r, d, id}.start(agentCtx, ctx)
		case lifecycle.TakeOver:
			status, err = heir{r}.adoptTask(agentCtx, d, id)
		default:
			status, err = actOnTask(ctx, d, id, alloc, step)
		}
		return err
	})
	return status, err
}

// actOnTask does a step that is one call to the driver.
func actOnTask(ctx context.Context, d driver.Driver, id driver.TaskID, alloc *model.Allocation, step lifecycle.Step) (status driver.Status, err error) {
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
