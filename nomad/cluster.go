package nomad

import (
	"context"

	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/rpc"
)

const pathStatus = "/rpc/server/status"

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
