// Package usage measures tasks and their host when someone asks. Nothing runs
// in between: a rate is the change since the question before.
package usage

import (
	"context"
	"sync"
	"time"

	"github.com/drover/drover/internal/retry"
)

const (
	// freshFor is how long a reading is cached.
	freshFor = time.Second
	// staleAfter is the longest time over which a rate still describes the present.
	staleAfter = 30 * time.Second
)

// A span is two readings of the same counters.
type span[T any] struct {
	before, after T
	start, end    time.Time
}

type sampler[T any] struct {
	mu   sync.Mutex
	last span[T]
}

// measure reads twice, a window apart, unless it has a reading to start from that is no older than longest.
func (s *sampler[T]) measure(ctx context.Context, window, longest time.Duration, read func() (T, error)) (next span[T], err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next.before, next.start = s.last.after, s.last.end
	if age := time.Since(s.last.end); age < freshFor {
		return s.last, nil
	} else if age > longest {
		if next.before, err = read(); err != nil {
			return next, err
		}
		next.start = time.Now()
		if !retry.Sleep(ctx, window) {
			return next, ctx.Err()
		}
	}
	if next.after, err = read(); err != nil {
		return next, err
	}
	next.end = time.Now()
	s.last = next
	return next, nil
}

// percent is 0 for a counter that fell, as it does when a process leaves.
func percent[T ~int64 | ~uint64](part, whole T) float64 {
	if part <= 0 || whole <= 0 {
		return 0
	}
	return 100 * float64(part) / float64(whole)
}
