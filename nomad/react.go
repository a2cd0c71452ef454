package nomad

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// retryPause keeps a loop whose writes fail from spinning.
const retryPause = 250 * time.Millisecond

// step looks at the state and acts on it. It returns the time at which it must
// run again even if nothing changes, or zero.
type step func(view *state.View, now time.Time) (wake time.Time, err error)

// react runs the step now, and again whenever anything that it read changes.
// What changes while it runs is dealt with in one go by the next run.
func (s *Server) react(ctx context.Context, name string, run step) {
	for ctx.Err() == nil {
		view := s.store.Watch()
		var wake time.Time
		err := guarded(func() (err error) {
			wake, err = run(view, time.Now().UTC())
			return err
		})
		if err == nil {
			waitUntil(ctx, view, wake)
			continue
		}
		// The other kinds say that someone else acted first, or that the term is over.
		if model.KindOf(err) == "" && ctx.Err() == nil {
			s.logger.Error("leader loop failed and will try again", "loop", name, "error", err)
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
		}
	}
}

// rest keeps a loop that looks at very many objects to a tenth of a core. It does
// not delay a quick one.
func rest(ctx context.Context, busy time.Duration) {
	const quick, longest = time.Millisecond, 500 * time.Millisecond
	if busy > quick {
		select {
		case <-time.After(min(9*busy, longest)):
		case <-ctx.Done():
		}
	}
}

func waitUntil(ctx context.Context, view *state.View, wake time.Time) {
	if !wake.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, wake)
		defer cancel()
	}
	// A change and the deadline both mean: look again.
	_ = view.Wait(ctx)
}

// guarded turns a panic into an error. Deciders see the same state on every
// server, so one that crashed the leader would crash each new leader too.
func guarded(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return run()
}
