package nodes

import (
	"context"
	"crypto/subtle"
	"time"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// authenticate returns the node, if the credentials are its own.
func (s *Service) authenticate(credentials rpc.NodeCredentials) (*term, *model.Node, error) {
	current := s.term.Load()
	if current == nil {
		return nil, nil, model.ErrNoLeader
	}
	node := s.core.View().Node(credentials.NodeID)
	if node == nil {
		return nil, nil, model.Unregistered.Errorf("node %s is not registered", credentials.NodeID)
	}
	if subtle.ConstantTimeCompare([]byte(node.SecretHash), []byte(model.Hash(credentials.Secret))) != 1 {
		return nil, nil, model.Denied.Errorf("the secret ID of node %s does not match", node.ID)
	}
	return current, node, nil
}

// RegisterNode stores a node's facts and marks it ready.
func (s *Service) RegisterNode(ctx context.Context, registration *rpc.Registration) (*rpc.Lease, error) {
	if registration.Region != s.config.Region {
		return nil, model.Invalid.Errorf("the client is in region %q and the servers are in %q", registration.Region, s.config.Region)
	}
	if err := validate.Node(&registration.Facts, registration.Secret); err != nil {
		return nil, err
	}
	// The state refuses this too, but only after raft has stored the attempt.
	credentials := rpc.NodeCredentials{NodeID: registration.Facts.ID, Secret: registration.Secret}
	if _, _, err := s.authenticate(credentials); model.KindOf(err) == model.Denied {
		return nil, model.ErrNodeTaken(credentials.NodeID)
	} else if err != nil && model.KindOf(err) != model.Unregistered {
		return nil, err
	} else if own := s.core.View().Settings().ClusterID; err != nil && registration.ClusterID != "" && registration.ClusterID != own {
		// It would be told to stop all its tasks. A node that the state knows has been here before.
		s.foreignNodes.Do(func() {
			s.core.Logger().Warn("refusing a node that runs tasks of another cluster; if these servers have lost their data, restore a snapshot",
				"node_id", credentials.NodeID, "node_cluster_id", model.ShortID(registration.ClusterID), "cluster_id", own)
		})
		return nil, model.Conflict.Errorf("the node runs tasks of cluster %.36s, and these servers are cluster %s", registration.ClusterID, own)
	}
	view := s.core.View()
	if _, err := s.core.Apply(&model.RegisterNode{Facts: withAdoptedVolumes(view, withVerifiedPlugins(view, registration.Facts)), SecretHash: model.Hash(registration.Secret)}); err != nil {
		return nil, err
	}
	return s.Heartbeat(ctx, credentials)
}

// Heartbeat renews a node's lease.
func (s *Service) Heartbeat(_ context.Context, credentials rpc.NodeCredentials) (*rpc.Lease, error) {
	current, node, err := s.authenticate(credentials)
	if err != nil {
		return nil, err
	}
	if !node.Ready() || node.Unswapped {
		return nil, model.Unregistered.Errorf("node %s is %s and must register again", node.ID, node.Status)
	}
	lease := &rpc.Lease{TTL: current.leases.renew(node.ID, time.Now()), Ineligible: node.Ineligible, NodeIndex: node.ModifyIndex}
	lease.ACLs = s.config.ACLs || s.core.View().ACLsBootstrapped()
	lease.Servers = s.core.ServerAddresses()
	return lease, nil
}
