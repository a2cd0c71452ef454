package runner

import (
	"context"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/internal/retry"
)

const (
	waitTimeout = 5 * time.Minute
	// waitPause keeps a Wait that returns at once from spinning.
	waitPause = time.Second
)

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
		if !watched && task.Phase == lifecycle.Running && !task.Foreign {
			ctx, cancel := context.WithCancel(ctx)
			r.watches[name] = watch{task.Attempt, cancel}
			d, id := r.node.driverOf(r.input.Alloc, name), driver.TaskID{AllocID: r.id, Task: name, Attempt: task.Attempt}
			hint := func() { r.change(func() { r.state.Hint(name) }) }
			r.goroutines.Go(func() {
				// After a panic, the inspections alone watch the task.
				_ = r.CallDriver(d, name, func() error { awaitExit(ctx, d, id, hint); return nil })
			})
		}
	}
}

// awaitExit calls hint whenever the task may have ended, until ctx ends.
func awaitExit(ctx context.Context, d driver.Driver, id driver.TaskID, hint func()) {
	for ctx.Err() == nil {
		bounded, cancel := context.WithTimeout(ctx, waitTimeout)
		began := time.Now()
		// Whatever Wait says, it is only a reason to inspect.
		_, _ = d.Wait(bounded, id)
		cancel()
		hint()
		retry.Sleep(ctx, waitPause-time.Since(began))
	}
}
