package nomad

import (
	"context"
	"crypto/subtle"
	"time"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
)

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
