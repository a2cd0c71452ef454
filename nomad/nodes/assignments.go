package nodes

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

// WatchAssignments sends a node its full set of allocations, and then each change.
func (s *Service) WatchAssignments(ctx context.Context, credentials rpc.NodeCredentials, receive func(*rpc.Assignments) error) error {
	current, _, err := s.authenticate(credentials)
	if err != nil {
		return err
	}
	ctx, done := current.bind(ctx)
	defer done()

	// A deposed leader's full set would lack new allocations, and so stop them.
	if err := s.core.ConfirmLeader(); err != nil {
		return err
	}
	sent := map[string]sentAlloc{}
	for full := true; ; full = false {
		view := s.core.Watch()
		set := assignmentsSince(view, credentials.NodeID, sent)
		if set.Full = full; full || len(set.Allocs)+len(set.Removed) > 0 {
			// After a purge, the ID may have gone to a client with another secret.
			if _, _, err := s.authenticate(credentials); err != nil {
				return err
			}
			if full {
				set.ClusterID = view.Unwatched().Settings().ClusterID
			}
			if err := receive(set); err != nil {
				return err
			}
		}
		replaced := view.Replaced()
		if view.Wait(ctx) != nil {
			return context.Cause(ctx)
		}
		select {
		case <-replaced:
			return model.Unavailable.Errorf("the state was restored from a snapshot")
		default:
		}
	}
}

// sentAlloc is what a node has heard of an allocation.
type sentAlloc struct {
	wantIndex uint64
	purged    bool
	held      bool
}

// isPurged watches the job only while the allocation is stopping, which is when that matters.
func isPurged(view *state.View, alloc *model.Allocation) bool {
	if alloc.Wanted() || !alloc.MayRun() {
		return false
	}
	job := view.Job(alloc.JobKey())
	return job == nil || job.CreateIndex != alloc.Job.CreateIndex
}

// previousHolds watches the predecessor only of an allocation that upstream placed, and that has yet to start.
func previousHolds(view *state.View, alloc *model.Allocation) bool {
	if alloc.Previous == "" || !alloc.Wanted() || alloc.ClientStatus() != api.AllocClientStatusPending {
		return false
	}
	if takeover := view.Unwatched().Settings().Takeover; takeover == nil || alloc.CreateIndex > takeover.Index {
		return false
	}
	previous := view.Alloc(alloc.Previous)
	return previous != nil && !previous.Wanted() && !previous.Released() && !previous.Disconnected()
}

func isPreviousGone(view *state.View, alloc *model.Allocation) bool {
	if alloc.Previous == "" || !alloc.MayRun() {
		return false
	}
	previous := view.Alloc(alloc.Previous)
	if previous == nil {
		return true
	}
	node := view.Node(previous.NodeID)
	return node == nil || !node.Ready()
}

// assignmentsSince returns what a node has not been sent, and adds that to sent.
func assignmentsSince(view *state.View, nodeID string, sent map[string]sentAlloc) *rpc.Assignments {
	set := &rpc.Assignments{Index: view.AppliedIndex(), Advice: map[string]rpc.Advice{}}
	assigned := slices.DeleteFunc(view.AllocsByNode(nodeID), func(alloc *model.Allocation) bool { return !alloc.Assigned() })
	for _, alloc := range assigned {
		now := sentAlloc{alloc.WantIndex, isPurged(view, alloc), previousHolds(view, alloc)}
		if sent[alloc.ID] == now {
			continue
		}
		sent[alloc.ID] = now
		lean := *alloc
		lean.Metrics = nil
		set.Allocs = append(set.Allocs, &lean)
		if advice := (rpc.Advice{Purged: now.purged, PreviousHolds: now.held, PreviousGone: isPreviousGone(view.Unwatched(), alloc)}); advice != (rpc.Advice{}) {
			set.Advice[alloc.ID] = advice
		}
	}
	if len(sent) == len(assigned) {
		return set
	}
	for id := range sent {
		if alloc := view.Unwatched().Alloc(id); alloc == nil || !alloc.Assigned() {
			set.Removed = append(set.Removed, id)
			delete(sent, id)
		}
	}
	return set
}
