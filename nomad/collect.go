package nomad

import (
	"context"
	"time"

	"github.com/drover/drover/nomad/control"
)

// CollectGarbage deletes all that has ended and is not needed, however young.
func (s *Server) CollectGarbage() error {
	return s.applyAll(control.Garbage(s.store.View(), control.Retention{}, time.Now()))
}

func (s *Server) collectPeriodically(ctx context.Context) {
	ticker := time.NewTicker(s.config.GCInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		err := guarded(func() error {
			return s.applyAll(control.Garbage(s.store.View(), s.config.Retention, time.Now()))
		})
		if err != nil && ctx.Err() == nil {
			s.logger.Error("cannot collect garbage", "error", err)
		}
	}
}
