package csi

import (
	"context"
	"fmt"
	"time"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	reportTimeout = 5 * time.Second
	// leaderTimeout bounds one call that the leader may hold.
	leaderTimeout = rpc.CSIPollTime + 10*time.Second
)

// backoff spaces out failed calls to plugins and to the leader.
var backoff = retry.Backoff{First: 100 * time.Millisecond, Max: 10 * time.Second}

// waiter shows why a step waits, and keeps the reason for when the step runs out of time.
type waiter struct {
	show   func(reason string)
	reason string
}

func (w *waiter) waitFor(format string, args ...any) {
	w.reason = fmt.Sprintf(format, args...)
	if w.show != nil {
		w.show(w.reason)
	}
}

func (w *waiter) timedOut() error { return fmt.Errorf("timed out waiting for %s", w.reason) }

// askLeader repeats a blocking call until the leader has nothing left to wait for. The call gets
// the reason that is being shown, and returns the leader's current one.
func askLeader(ctx context.Context, w *waiter, subject string, call func(context.Context, rpc.CSIWait) (rpc.CSIWait, error)) error {
	w.waitFor("the servers to %s", subject)
	var shown rpc.CSIWait
	for failures := 0; ; {
		bounded, cancel := context.WithTimeout(ctx, leaderTimeout)
		answer, err := call(bounded, shown)
		cancel()
		switch kind := model.KindOf(err); {
		case err == nil && answer.WaitingFor == "":
			return nil
		case ctx.Err() != nil:
			return w.timedOut()
		case err == nil:
			shown, failures = answer, 0
			w.waitFor("%s", answer.WaitingFor)
		case kind == model.Invalid || kind == model.NotFound || kind == model.Conflict:
			return err
		default:
			shown = rpc.CSIWait{}
			w.waitFor("the servers to %s: %v", subject, err)
			retry.Sleep(ctx, min(backoff.Delay(failures), time.Second))
			failures++
		}
	}
}
