package admin

import (
	"context"
	"time"

	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/core"
)

// CollectGarbage deletes everything that has ended and is not needed, ignoring the retention times.
func (s *Service) CollectGarbage() error {
	return s.core.ApplyAll(control.Garbage(s.core.View(), control.Retention{}, time.Now()))
}

// Lead collects garbage periodically until ctx ends.
func (s *Service) Lead(ctx context.Context) {
	ticker := time.NewTicker(s.config.GCInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		err := core.Recover(func() error {
			return s.core.ApplyAll(control.Garbage(s.core.View(), s.config.Retention, time.Now()))
		})
		if err != nil && ctx.Err() == nil {
			s.core.Logger().Error("cannot collect garbage", "error", err)
		}
	}
}
