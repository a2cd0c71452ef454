package csi

import (
	"context"
	"sync"

	"google.golang.org/grpc/status"
)

// volumeKey names a volume as its plugin does. A separate controller plugin has separate locks.
type volumeKey struct {
	pluginID, externalID string
	controller           bool
}

// volumeLocks allows one call in flight for each volume.
type volumeLocks struct {
	mu    sync.Mutex
	taken map[volumeKey]*volumeLock
}

type volumeLock struct {
	calls sync.WaitGroup
	over  chan struct{}
}

type lockInContext struct{}

// lock waits for the volume's lock. That is held until done is called and every
// call made with the returned context has been answered.
func (t *volumeLocks) lock(ctx context.Context, key volumeKey) (_ context.Context, done func(), err error) {
	mine := &volumeLock{over: make(chan struct{})}
	for other := t.tryLock(key, mine); other != nil; other = t.tryLock(key, mine) {
		select {
		case <-ctx.Done():
			return ctx, nil, ctx.Err()
		case <-other.over:
		}
	}
	return context.WithValue(ctx, lockInContext{}, mine), func() { go t.end(key, mine) }, nil
}

func (t *volumeLocks) tryLock(key volumeKey, mine *volumeLock) (other *volumeLock) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken == nil {
		t.taken = map[volumeKey]*volumeLock{}
	}
	if other = t.taken[key]; other == nil {
		t.taken[key] = mine
	}
	return other
}

func (t *volumeLocks) end(key volumeKey, mine *volumeLock) {
	mine.calls.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.taken, key)
	close(mine.over)
}

// runToCompletion returns when ctx ends, but does not cancel a call made under a volume's lock: the
// plugin would go on with a mount, and the unmount that follows could overtake it.
func runToCompletion(ctx context.Context, call func(context.Context) error) error {
	mine, locked := ctx.Value(lockInContext{}).(*volumeLock)
	if !locked || ctx.Err() != nil {
		return call(ctx)
	}
	answer := make(chan error, 1)
	mine.calls.Go(func() { answer <- call(context.WithoutCancel(ctx)) })
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}
