package nomad

import (
	"context"
	"slices"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/state"
)

func (s *Server) watchDrains(ctx context.Context) {
	s.react(ctx, "drains", func(view *state.View, now time.Time) (time.Time, error) {
		next := control.StepDrains(view, now)
		var commands []model.Command
		for ids := range slices.Chunk(next.Migrate, entryItems) {
			commands = append(commands, &model.TransitionAllocs{AllocIDs: ids, Transition: model.Transition{Migrate: true}, Trigger: model.TriggerNodeDrain})
		}
		for _, node := range next.Finished {
			commands = append(commands, &model.FinishDrain{NodeID: node.ID, StartedAt: node.Drain.StartedAt})
		}
		return next.Wake, s.applyAll(commands)
	})
}
