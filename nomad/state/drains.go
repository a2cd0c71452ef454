package state

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

func setNodeDrain(w *write, cmd *model.SetNodeDrain) error {
	stored := w.Node(cmd.NodeID)
	if stored == nil {
		return errNodeNotFound
	}
	if cmd.BySelf && stored.Drain != nil {
		return nil
	}
	node := edit(stored)
	switch {
	case cmd.Spec != nil:
		startDrain(w, node, *cmd.Spec, cmd.Meta)
	case node.Drain != nil:
		endDrain(w, node, api.DrainStatusCanceled, "Node drain disabled", cmd.Meta)
	}
	if cmd.TokenID != "" && node.LastDrain != stored.LastDrain {
		node.LastDrain.AccessorID = "token:" + cmd.TokenID
	}
	if cmd.Spec == nil && cmd.MarkEligible && node.Ineligible {
		node.Ineligible = false
		w.evaluateNode(node)
	}
	w.putNode(node)
	return nil
}

func startDrain(w *write, node *model.Node, spec api.DrainSpec, meta map[string]string) {
	drain := &api.DrainStrategy{DrainSpec: spec, StartedAt: w.now}
	if spec.Deadline > 0 {
		drain.ForceDeadline = w.now.Add(spec.Deadline)
	}
	message := "Node drain strategy set"
	if node.Drain != nil {
		drain.StartedAt, message = node.Drain.StartedAt, "Node drain strategy updated"
	} else {
		node.LastDrain = &api.DrainMetadata{StartedAt: w.now}
	}
	node.Drain, node.Ineligible = drain, true
	recordDrain(w, node, api.DrainStatusDraining, message, meta)
}

func endDrain(w *write, node *model.Node, status api.DrainStatus, message string, meta map[string]string) {
	node.Drain = nil
	recordDrain(w, node, status, message, meta)
}

func recordDrain(w *write, node *model.Node, status api.DrainStatus, message string, meta map[string]string) {
	node.LastDrain = edit(node.LastDrain)
	node.LastDrain.Status, node.LastDrain.UpdatedAt = status, w.now
	if meta != nil {
		node.LastDrain.Meta = meta
	}
	w.addNodeEvent(node, api.NodeEventSubsystemDrain, message)
}

func finishDrain(w *write, cmd *model.FinishDrain) error {
	stored := w.Node(cmd.NodeID)
	if stored == nil || stored.Drain == nil || !stored.Drain.StartedAt.Equal(cmd.StartedAt) {
		return nil
	}
	// The drain may have been widened since the decider looked.
	for _, alloc := range w.AllocsByNode(stored.ID) {
		if stored.DrainCovers(alloc) && !alloc.Released() {
			return nil
		}
	}
	node := edit(stored)
	endDrain(w, node, api.DrainStatusComplete, "Node drain complete", nil)
	w.putNode(node)
	return nil
}
