package nomad

import (
	"context"
	"sync"

	"github.com/drover/drover/model"
)

// StorageConfig is the server's part in volumes.
type StorageConfig struct{}

// storage is what a server keeps in memory about volumes. Its zero value is ready.
type storage struct {
	mutex sync.Mutex
	// busy has a channel for each locked volume, which is closed to unlock it.
	busy map[model.VolumeKey]chan struct{}
}

// lock keeps to one call in flight per volume, as the CSI specification asks.
func (s *storage) lock(ctx context.Context, key model.VolumeKey) (unlock func(), err error) {
	for {
		s.mutex.Lock()
		done, taken := s.busy[key]
		if !taken {
			if s.busy == nil {
				s.busy = map[model.VolumeKey]chan struct{}{}
			}
			done = make(chan struct{})
			s.busy[key] = done
		}
		s.mutex.Unlock()
		if !taken {
			return func() {
				s.mutex.Lock()
				defer s.mutex.Unlock()
				delete(s.busy, key)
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
