// Package retry spaces out repeated attempts, with pauses that a context ends.
package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff gives pauses that start at First and double up to Max. A copy keeps
// its own count, so a package can declare one and copy it for each loop.
type Backoff struct {
	First, Max time.Duration
	attempt    int
}

// Delay is the exact pause after the given number of earlier pauses.
func (b Backoff) Delay(attempt int) time.Duration {
	if b.First > b.Max>>attempt {
		return b.Max
	}
	return b.First << attempt
}

// Next returns the next pause, with jitter.
func (b *Backoff) Next() time.Duration {
	b.attempt++
	return Jitter(b.Delay(b.attempt - 1))
}

// Wait sleeps for the next pause. It returns false once ctx has ended.
func (b *Backoff) Wait(ctx context.Context) bool { return Sleep(ctx, b.Next()) }

// Reset starts again at First.
func (b *Backoff) Reset() { b.attempt = 0 }

// Jitter takes up to a quarter off d, so that nodes do not act in step.
func Jitter(d time.Duration) time.Duration { return d - rand.N(d/4+1) }

// Sleep waits for d. It returns false once ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool { return SleepOr(ctx, d, nil) }

// SleepOr is like Sleep, but also returns when it receives from early.
func SleepOr(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-early:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
