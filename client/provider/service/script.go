package service

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/internal/retry"
)

// resendPause is how soon a result that Consul did not take is sent again.
const resendPause = 250 * time.Millisecond

// followScript runs a check inside its task after each interval, and tells Consul.
func (b *consulBackend) followScript(ctx context.Context, e *entry, c check, token string) {
	for b.awaitTask(ctx, c.TaskName) {
		next := time.After(c.Interval)
		r := b.runScript(ctx, c)
		if ctx.Err() != nil {
			return
		}
		b.a.update(func() bool { return e.record(c, r) })
		b.deliver(ctx, e, c, token, r, next)
	}
}

// awaitTask reports whether the task came up before ctx ended.
func (b *consulBackend) awaitTask(ctx context.Context, task string) bool {
	for ctx.Err() == nil {
		view := b.a.Look()
		if view.Tasks[task].Up() {
			return true
		}
		select {
		case <-view.Changed:
		case <-ctx.Done():
		}
	}
	return false
}

// deliver returns at the time of the next run. The service may not be registered yet, or not again.
func (b *consulBackend) deliver(ctx context.Context, e *entry, c check, token string, r result, next <-chan time.Time) {
	resend := retry.Backoff{First: resendPause, Max: max(resendPause, c.Interval)}
	for failures := 0; ; failures++ {
		var again <-chan time.Time
		if r.state != pending && b.client.SetScriptResult(ctx, token, e.consulID(c), string(r.state), r.output) != nil {
			again = time.After(resend.Delay(failures))
		}
		select {
		case <-again:
		case <-next:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (b *consulBackend) runScript(ctx context.Context, c check) result {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	output := new(boundedOutput)
	code, err := b.a.Exec(ctx, c.TaskName, &driver.Command{Args: append([]string{c.Command}, c.Args...), Stdout: output, Stderr: output})
	switch {
	case errors.Is(err, lifecycle.ErrNotRunning):
		return result{}
	case ctx.Err() != nil:
		return result{state: critical, output: fmt.Sprintf("the script did not end within its timeout of %s", c.Timeout)}
	case err != nil:
		return result{state: critical, output: err.Error()}
	case code == 0:
		return result{state: passing, output: output.String()}
	case code == 1:
		return result{state: warning, output: output.String()}
	}
	return result{state: critical, output: output.String()}
}

// boundedOutput keeps the start of both streams.
type boundedOutput struct {
	mu   sync.Mutex
	kept []byte
}

func (o *boundedOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.kept = append(o.kept, p[:min(len(p), maxOutput-len(o.kept))]...)
	return len(p), nil
}

func (o *boundedOutput) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.ToValidUTF8(string(o.kept), "?")
}
