package nomad

import (
	"context"
	"net/http"

	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/consensus/election"
	"github.com/drover/drover/rpc"
)

const pathTakeover = "/rpc/server/takeover"

// OpenTakeover returns the config's Takeover. It needs no Listener yet.
func OpenTakeover(config Config, upstream election.Upstream) (*election.Election, error) {
	return election.Open(election.Config{
		ServerDir: config.Consensus.Dir, Address: config.Advertise, Upstream: upstream, Logger: config.Logger.Named("takeover"),
		Dial: func(secrets [][]byte) (election.CallFunc, func()) {
			peering := rpc.NewPort(nil, config.Advertise, config.Dial, config.Logger).Peering()
			if err := peering.Start(fixedTrust(secrets)); err != nil {
				return func(context.Context, string, *election.Status) (*election.Status, error) { return nil, err }, func() {}
			}
			router := rpc.NewRouter(config.Dial, http.NotFoundHandler(), func() rpc.Leadership { return rpc.Leadership{} }, config.Logger)
			router.Use(peering)
			return callTakeover(router), router.Close
		},
	})
}

// fixedTrust is that of a server which only calls others.
type fixedTrust [][]byte

var errUnproven = &rpc.Rejection{Reason: "the peer has not proved itself"}

func (t fixedTrust) Secrets() [][]byte                   { return t }
func (fixedTrust) Rejected(*rpc.Rejection)               {}
func (fixedTrust) Receive(rpc.Peer, *rpc.Handover) error { return errUnproven }

func (fixedTrust) Admit(peer rpc.Peer) *rpc.Rejection {
	if peer.Proven {
		return nil
	}
	return errUnproven
}

func callTakeover(router *rpc.Router) election.CallFunc {
	return func(ctx context.Context, address string, own *election.Status) (*election.Status, error) {
		peer, err := router.Server(ctx, address)
		if err != nil {
			return nil, err
		}
		return rpc.Call[election.Status](ctx, peer, pathTakeover, own)
	}
}

func (s *Server) startTakeover() (stop func()) {
	takeover := s.config.Takeover
	if takeover == nil {
		return func() {}
	}
	s.peers.Handle(pathTakeover, rpc.Handle(takeover.Answer))
	return takeover.Start(consensus.Heir{Replica: s.replica}, callTakeover(s.router))
}

// Takeover is nil unless this server was upstream's, and has the marker of "migrate takeover".
func (s *Server) Takeover() *election.Election { return s.config.Takeover }

// TakeoverWait is what this server waits for before it can have a leader, or empty.
func (s *Server) TakeoverWait() string {
	if s.config.Takeover == nil {
		return ""
	}
	return s.config.Takeover.Progress().Waiting
}
