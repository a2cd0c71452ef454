package csi

import (
	"context"
	"sync"

	"google.golang.org/grpc/status"
)

// turnKey names a volume as its plugin does. A controller of its own has separate turns.
type turnKey struct {
	pluginID, externalID string
	controller           bool
}

// turns keeps to one call in flight per volume.
type turns struct {
	mu    sync.Mutex
	taken map[turnKey]*turn
}

type turn struct {
	calls sync.WaitGroup
	over  chan struct{}
}

type turnInContext struct{}

// take waits for the volume's turn. That lasts until done is called, and every
// call made with the returned context has been answered.
func (t *turns) take(ctx context.Context, key turnKey) (_ context.Context, done func(), err error) {
	mine := &turn{over: make(chan struct{})}
	for other := t.try(key, mine); other != nil; other = t.try(key, mine) {
		select {
		case <-ctx.Done():
			return ctx, nil, ctx.Err()
		case <-other.over:
		}
	}
	return context.WithValue(ctx, turnInContext{}, mine), func() { go t.end(key, mine) }, nil
}

func (t *turns) try(key turnKey, mine *turn) (other *turn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken == nil {
		t.taken = map[turnKey]*turn{}
	}
	if other = t.taken[key]; other == nil {
		t.taken[key] = mine
	}
	return other
}

func (t *turns) end(key turnKey, mine *turn) {
	mine.calls.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.taken, key)
	close(mine.over)
}

// seeThrough returns when ctx ends, but does not cancel a call made in a turn: a
// plugin would go on with a mount, and the unmount that follows could overtake it.
func seeThrough(ctx context.Context, call func(context.Context) error) error {
	mine, inTurn := ctx.Value(turnInContext{}).(*turn)
	if !inTurn || ctx.Err() != nil {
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
