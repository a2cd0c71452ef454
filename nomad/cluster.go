package nomad

import (
	"context"

	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/consensus/election"
	"github.com/drover/drover/rpc"
)

const (
	pathStatus   = "/rpc/server/status"
	pathTakeover = "/rpc/server/takeover"
)

func (s *Server) consensusConfig() consensus.Config {
	config := s.config.Consensus
	config.Name, config.Region, config.Datacenter = s.config.Name, s.config.Region, s.config.Datacenter
	config.Layer, config.Ask, config.Logger = s.port.RaftLayer(), s.askStatus, s.logger
	config.Peering, config.ACLs = s.port.Peering(), s.config.Auth.Enabled
	return config
}

func (s *Server) askStatus(ctx context.Context, address string) (*consensus.Status, error) {
	peer, err := s.router.Server(ctx, address)
	if err != nil {
		return nil, err
	}
	return rpc.Call[consensus.Status](ctx, peer, pathStatus, struct{}{})
}

func (s *Server) tellStatus(context.Context, *struct{}) (*consensus.Status, error) {
	return s.replica.Status(), nil
}

// Takeover is nil unless this server was upstream's, and has the marker of "migrate takeover".
func (s *Server) Takeover() *election.Election { return s.config.Takeover }

func (s *Server) startTakeover() (stop func()) {
	takeover := s.config.Takeover
	if takeover == nil {
		return func() {}
	}
	s.peers.Handle(pathTakeover, rpc.Handle(takeover.Answer))
	return takeover.Start(consensus.Heir{Replica: s.replica}, func(ctx context.Context, address string, own *election.Status) (*election.Status, error) {
		peer, err := s.router.Server(ctx, address)
		if err != nil {
			return nil, err
		}
		return rpc.Call[election.Status](ctx, peer, pathTakeover, own)
	})
}

// TakeoverWait is what this server waits for before it can have a leader, or empty.
func (s *Server) TakeoverWait() string {
	if s.config.Takeover == nil {
		return ""
	}
	return s.config.Takeover.Progress().Waiting
}
