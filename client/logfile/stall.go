package logfile

import (
	"context"
	"fmt"
	"time"

	"github.com/drover/drover/internal/retry"
)

// stallTimeout is how long one write may take before the end of a task stops waiting for it.
const stallTimeout = 10 * time.Second

func (w *Writer) markBusy() (done func()) {
	w.busySince.Store(new(time.Now()))
	return func() { w.busySince.Store(nil) }
}

// Await waits for the goroutine that uses the writers to close done. It gives up
// when ctx ends or one of them is stuck, as on a hung mount.
func Await(ctx context.Context, done <-chan struct{}, writers ...*Writer) error {
	for {
		select {
		case <-done:
			return nil
		default:
		}
		for _, w := range writers {
			if since := w.busySince.Load(); since != nil && time.Since(*since) >= stallTimeout {
				return fmt.Errorf("a write to %s has hung for %s", w.Dir, stallTimeout)
			}
		}
		if !retry.SleepOr(ctx, stallTimeout/10, done) {
			return ctx.Err()
		}
	}
}
