package core

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// RetryPause keeps a loop whose writes fail from spinning.
const RetryPause = 250 * time.Millisecond

// Step looks at the state and acts on it. It returns the time at which it must
// run again even if nothing changes, or zero.
type Step func(view *state.View, now time.Time) (wake time.Time, err error)

// React runs the step now, and again whenever anything that it read changes.
// What changes while it runs is dealt with in one go by the next run.
func (c *Core) React(ctx context.Context, name string, run Step) {
	for ctx.Err() == nil {
		view := c.store.Watch()
		var wake time.Time
		err := Recover(func() (err error) {
			wake, err = run(view, time.Now().UTC())
			return err
		})
		if err == nil {
			WaitUntil(ctx, view, wake)
			continue
		}
		// An error with a kind means that another write came first, or that the term is over.
		if model.KindOf(err) == "" && ctx.Err() == nil {
			c.logger.Error("leader loop failed and will try again", "loop", name, "error", err)
		}
		retry.Sleep(ctx, RetryPause)
	}
}

// Throttle sleeps in proportion to the time that a loop was busy, which keeps it
// to about a tenth of a core. It does not delay a quick loop.
func Throttle(ctx context.Context, busy time.Duration) {
	const quick, longest = time.Millisecond, 500 * time.Millisecond
	if busy > quick {
		retry.Sleep(ctx, min(9*busy, longest))
	}
}

// WaitUntil returns when something that the view has read changes, when ctx ends,
// or at wake unless that is zero.
func WaitUntil(ctx context.Context, view *state.View, wake time.Time) {
	if !wake.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, wake)
		defer cancel()
	}
	// The caller looks again in either case, so the error does not matter.
	_ = view.Wait(ctx)
}

// Recover turns a panic into an error. Deciders see the same state on every
// server, so one that crashed the leader would crash each new leader too.
func Recover(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return run()
}

// RunAll runs the loops concurrently, and returns when all have ended.
func RunAll(ctx context.Context, loops ...func(context.Context)) {
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	running.Wait()
}
