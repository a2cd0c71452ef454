package nomad

import (
	"context"
	"crypto/subtle"
	"maps"
	"slices"
	"time"

	"github.com/drover/drover/nomad/admit"
	"github.com/drover/drover/nomad/model"
	"github.com/drover/drover/nomad/state"
)

// reportItems is how many observations go into one raft entry.
const reportItems = 100

// nodeService is the leader's side of rpc.NodeService.
type nodeService struct{ *Server }

// authenticate returns the node, if the credentials are its own.
func (s nodeService) authenticate(credentials model.NodeCredentials) (*term, *model.Node, error) {
	current := s.term.Load()
	if current == nil {
		return nil, nil, model.ErrNoLeader
	}
	node := s.store.View().Node(credentials.NodeID)
	if node == nil {
		return nil, nil, model.Unregistered.Errorf("node %s is not registered", credentials.NodeID)
	}
	if subtle.ConstantTimeCompare([]byte(node.SecretHash), []byte(model.Hash(credentials.Secret))) != 1 {
		return nil, nil, model.Denied.Errorf("the secret ID of node %s does not match", node.ID)
	}
	return current, node, nil
}

func (s nodeService) RegisterNode(ctx context.Context, registration *model.Registration) (*model.Lease, error) {
	if err := admit.Node(registration, s.config.Region); err != nil {
		return nil, err
	}
	// The state refuses this too, but only after raft has stored the attempt.
	credentials := model.NodeCredentials{NodeID: registration.Facts.ID, Secret: registration.Secret}
	if _, _, err := s.authenticate(credentials); model.KindOf(err) == model.Denied {
		return nil, model.ErrNodeTaken(credentials.NodeID)
	} else if err != nil && model.KindOf(err) != model.Unregistered {
		return nil, err
	}
	if _, err := s.Apply(&model.RegisterNode{Facts: provenFacts(s.store.View(), registration.Facts), SecretHash: model.Hash(registration.Secret)}); err != nil {
		return nil, err
	}
	return s.Heartbeat(ctx, credentials)
}

func (s nodeService) Heartbeat(_ context.Context, credentials model.NodeCredentials) (*model.Lease, error) {
	current, node, err := s.authenticate(credentials)
	if err != nil {
		return nil, err
	}
	if !node.Ready() {
		return nil, model.Unregistered.Errorf("node %s is %s and must register again", node.ID, node.Status)
	}
	lease := &model.Lease{TTL: current.leases.renew(node.ID, time.Now()), Ineligible: node.Ineligible, ACLs: s.config.ACL.Enabled}
	for _, peer := range s.replica.Peers() {
		lease.Servers = append(lease.Servers, string(peer.Address))
	}
	return lease, nil
}

// during returns a context that also ends with this server's leadership.
func (t *term) during(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(t.ctx, func() { cancel(model.Unavailable.Errorf("the leader has changed")) })
	return ctx, func() {
		detach()
		cancel(nil)
	}
}

func (s nodeService) WatchAssignments(ctx context.Context, credentials model.NodeCredentials, receive func(*model.Assignments) error) error {
	current, node, err := s.authenticate(credentials)
	if err != nil {
		return err
	}
	ctx, done := current.during(ctx)
	defer done()

	// A deposed leader's full set would lack new allocations, and so stop them.
	if err := s.replica.ConfirmLeadership(); err != nil {
		return err
	}
	var sent map[string]uint64
	for {
		view := s.store.Watch()
		var set *model.Assignments
		set, sent = assignmentsSince(view, node.ID, sent)
		if set.Full || len(set.Allocs)+len(set.Removed) > 0 {
			// After a purge, the ID may have gone to a client with another secret.
			if _, _, err := s.authenticate(credentials); err != nil {
				return err
			}
			if err := receive(set); err != nil {
				return err
			}
		}
		if view.Wait(ctx) != nil {
			return context.Cause(ctx)
		}
		select {
		case <-view.Replaced():
			return model.Unavailable.Errorf("the state was restored from a snapshot")
		default:
		}
	}
}

// assignmentsSince returns what a node has not been sent, given the WantIndex
// of each allocation that it has; nil asks for the full set.
func assignmentsSince(view *state.View, nodeID string, sent map[string]uint64) (*model.Assignments, map[string]uint64) {
	set := &model.Assignments{Index: view.AppliedIndex(), Full: sent == nil}
	now := make(map[string]uint64, len(sent))
	for _, alloc := range view.AllocsByNode(nodeID) {
		if !alloc.Assigned() {
			continue
		}
		now[alloc.ID] = alloc.WantIndex
		if sent[alloc.ID] != alloc.WantIndex {
			set.Allocs = append(set.Allocs, alloc)
		}
	}
	for id := range sent {
		if _, kept := now[id]; !kept {
			set.Removed = append(set.Removed, id)
		}
	}
	return set, now
}

func (s nodeService) ReportAllocs(_ context.Context, report *model.StatusReport) error {
	if _, _, err := s.authenticate(report.NodeCredentials); err != nil {
		return err
	}
	var commands []model.Command
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(report.Allocs)), reportItems) {
		cmd := &model.ReportAllocs{NodeID: report.NodeID, Allocs: map[string]model.Observation{}}
		for _, id := range ids {
			if err := checkObservation(id, report.Allocs[id]); err != nil {
				return err
			}
			cmd.Allocs[id] = report.Allocs[id]
		}
		commands = append(commands, cmd)
	}
	return s.applyAll(commands)
}

func (s nodeService) DrainSelf(ctx context.Context, request *model.SelfDrain) error {
	current, node, err := s.authenticate(request.NodeCredentials)
	if err != nil {
		return err
	}
	cmd := &model.SetNodeDrain{NodeID: node.ID, Spec: &request.Spec, BySelf: true, Meta: map[string]string{"message": "drain_on_shutdown"}}
	if _, err := s.Apply(cmd); err != nil {
		return err
	}
	ctx, done := current.during(ctx)
	defer done()
	for {
		view := s.store.Watch()
		if node := view.Node(node.ID); node == nil || node.Drain == nil {
			return nil
		}
		if view.Wait(ctx) != nil {
			return context.Cause(ctx)
		}
	}
}
