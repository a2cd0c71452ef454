package nodes

import (
	"context"
	"slices"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

func (s *Service) watchDrains(ctx context.Context) {
	s.core.React(ctx, "drains", func(view *state.View, now time.Time) (time.Time, error) {
		next := control.StepDrains(view, now)
		var commands []model.Command
		for ids := range slices.Chunk(next.Migrate, core.EntryItems) {
			commands = append(commands, &model.TransitionAllocs{AllocIDs: ids, Transition: model.Transition{Migrate: true}, Trigger: model.TriggerNodeDrain})
		}
		for _, node := range next.Finished {
			commands = append(commands, &model.FinishDrain{NodeID: node.ID, StartedAt: node.Drain.StartedAt})
		}
		return next.Wake, s.core.ApplyAll(commands)
	})
}

// DrainSelf drains the calling node, and returns when the drain has ended.
func (s *Service) DrainSelf(ctx context.Context, request *rpc.SelfDrain) error {
	current, node, err := s.authenticate(request.NodeCredentials)
	if err != nil {
		return err
	}
	cmd := &model.SetNodeDrain{NodeID: node.ID, Spec: &request.Spec, BySelf: true, Meta: map[string]string{"message": "drain_on_shutdown"}}
	if _, err := s.core.Apply(cmd); err != nil {
		return err
	}
	ctx, done := current.bind(ctx)
	defer done()
	for {
		view := s.core.Watch()
		if node := view.Node(node.ID); node == nil || node.Drain == nil {
			return nil
		}
		if view.Wait(ctx) != nil {
			return context.Cause(ctx)
		}
	}
}
