package retry

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"
)

func TestBackoffDoublesUpToMaxAndResets(t *testing.T) {
	b := Backoff{First: time.Second, Max: 5 * time.Second}
	for range 2 {
		for _, seconds := range []int{1, 2, 4, 5, 5} {
			full := time.Duration(seconds) * time.Second
			must.Between(t, full*3/4, b.Next(), full)
		}
		b.Reset()
	}
}

func TestDelayDoesNotOverflow(t *testing.T) {
	b := Backoff{First: time.Second, Max: time.Hour}
	for attempt := 12; attempt < 200; attempt++ {
		must.Eq(t, time.Hour, b.Delay(attempt))
	}
}

func TestSleepEndsWithContextOrSignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start, early := time.Now(), make(chan struct{})
		close(early)
		must.True(t, SleepOr(ctx, time.Hour, early))
		must.True(t, Sleep(ctx, time.Second))
		must.Eq(t, time.Second, time.Since(start))
		must.False(t, Sleep(ctx, time.Hour))
		must.Eq(t, time.Minute, time.Since(start))
	})
}
