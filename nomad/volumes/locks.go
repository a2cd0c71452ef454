package volumes

import (
	"context"
	"sync"

	"github.com/drover/drover/model"
)

// volumeLocks has one mutex per volume, whose wait a context can end. Its zero value is ready.
type volumeLocks struct {
	mutex sync.Mutex
	// busy has a channel for each locked volume, which is closed to unlock it.
	busy map[model.VolumeKey]chan struct{}
}

// lock allows one plugin call at a time per volume, as the CSI specification asks.
func (l *volumeLocks) lock(ctx context.Context, key model.VolumeKey) (unlock func(), err error) {
	for {
		l.mutex.Lock()
		done, taken := l.busy[key]
		if !taken {
			if l.busy == nil {
				l.busy = map[model.VolumeKey]chan struct{}{}
			}
			done = make(chan struct{})
			l.busy[key] = done
		}
		l.mutex.Unlock()
		if !taken {
			return func() {
				l.mutex.Lock()
				defer l.mutex.Unlock()
				delete(l.busy, key)
				close(done)
			}, nil
		}
		select {
		case <-done:
		case <-ctx.Done():
			return nil, model.Unavailable.Errorf("volume %q is busy with another call to its plugin: %v", key.ID, context.Cause(ctx))
		}
	}
}
