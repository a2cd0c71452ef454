// Package sleep has pauses that end with their context.
package sleep

import (
	"context"
	"time"
)

// For waits for the time. It is false once ctx has ended.
func For(ctx context.Context, d time.Duration) bool { return AtMost(ctx, d, nil) }

// AtMost is like For, but anything on early cuts it short.
func AtMost(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-early:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
