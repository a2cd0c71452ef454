// Package nomad is the server: it opens the state store, raft and the RPC port,
// builds the services in the packages below it, and runs their loops while it leads.
package nomad

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/nomad/admin"
	"github.com/drover/drover/nomad/auth"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/events"
	"github.com/drover/drover/nomad/jobs"
	"github.com/drover/drover/nomad/keyring"
	"github.com/drover/drover/nomad/nodes"
	"github.com/drover/drover/nomad/planner"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/variables"
	"github.com/drover/drover/nomad/volumes"
	"github.com/drover/drover/rpc"
)

// Server is one server. Its services write on the leader only, and fail with
// model.ErrNoLeader elsewhere: callers find the leader through Router.
type Server struct {
	Core      *core.Core
	ACLs      *core.ACLSwitch
	Admin     *admin.Service
	Auth      *auth.Service
	Jobs      *jobs.Service
	Keyring   *keyring.Service
	Nodes     *nodes.Service
	Variables *variables.Service
	Volumes   *volumes.Service
	planner   *planner.Service

	config  Config
	logger  hclog.Logger
	store   *state.Store
	events  *events.Broker
	replica *consensus.Replica
	port    *rpc.Port
	router  *rpc.Router
	// peers serves what arrives over the RPC port.
	peers *http.ServeMux
	// stop ends what Start runs whether or not this server leads.
	stop func()
}

// buildServices builds each service after those that it uses.
func (s *Server) buildServices() {
	s.Core = core.New(s.store, s.replica, s.router, s.logger)
	s.Admin = admin.New(s.Core, s.config.Admin)
	s.Jobs = jobs.New(s.Core, s.config.Jobs)
	s.planner = planner.New(s.Core, s.config.Planner)
	s.Keyring = keyring.New(s.Core, s.config.Keyring)
	s.Auth = auth.New(s.Core, s.config.Auth, s.Keyring)
	s.Variables = variables.New(s.Core, s.Keyring)
	s.Volumes = volumes.New(s.Core, s.Keyring)
	s.Nodes = nodes.New(s.Core, s.config.Nodes, s.Core.Confirmed(slices.Concat(s.Auth.NodeMethods(), s.Keyring.NodeMethods(), s.Volumes.NodeMethods())))
	s.ACLs = s.Core.NewACLSwitch(s.config.Auth.Enabled)
}

// leaderLoops run concurrently for one leader term. Their context ends with it.
func (s *Server) leaderLoops() []func(context.Context) {
	return []func(context.Context){
		s.Nodes.Lead,
		s.planner.Lead,
		s.Jobs.Lead,
		s.Admin.Lead,
		s.Auth.Lead,
		s.Volumes.Lead,
		s.Keyring.Lead,
		s.Variables.Lead,
	}
}

// New opens the server's state. Start must follow.
func New(config Config) (*Server, error) {
	config.fillShared()
	s := &Server{config: config, logger: config.Logger, store: state.New(), peers: http.NewServeMux(), stop: func() {}}
	if config.Takeover != nil {
		s.store = config.Takeover.Configure(&s.config.Consensus)
	}
	if config.EnableEvents {
		s.events = events.NewBroker(config.EventBufferSize)
		s.store.SetFeed(s.events)
	}
	s.port = rpc.NewPort(config.Listener, config.Advertise, config.Dial, s.logger.Named("rpc"))

	var err error
	if s.replica, err = consensus.Open(s.consensusConfig(), s.store); err != nil {
		s.port.Close()
		return nil, err
	}
	s.router = rpc.NewRouter(config.Dial, s.peers, s.replica.Leadership, s.logger.Named("rpc"))
	s.router.Use(s.port.Peering())
	s.buildServices()
	return s, nil
}

// Start opens the RPC port. The handler answers the API requests that other
// agents pass on to this one.
func (s *Server) Start(api http.Handler) {
	s.peers.Handle("/", api)
	s.router.ServeNodes(s.peers, s.NodeService())
	s.peers.Handle(pathStatus, rpc.Handle(s.tellStatus))
	s.Core.ServePeers(s.peers)
	ctx, cancel := context.WithCancel(context.Background())
	stopTakeover := s.startTakeover()
	s.stop = func() {
		cancel()
		stopTakeover()
	}
	go s.ACLs.Run(ctx)
	s.port.HoldForeignWhile(s.config.Foreign, func() bool { return s.replica.LeaderAddress() != "" && s.store.View().AnyUnswapped() })
	s.port.Serve(s.peers)
	s.replica.Lead(s.lead)
}

// Close stops the server. It stays a member of its cluster.
func (s *Server) Close() error {
	s.stop()
	err := s.replica.Close()
	s.router.Close()
	s.port.Close()
	return err
}

// Store is this server's copy of the state, to read from.
func (s *Server) Store() *state.Store { return s.store }

// Events is this server's event broker, or nil if that is turned off.
func (s *Server) Events() *events.Broker { return s.events }

// Replica is this server's part in raft.
func (s *Server) Replica() *consensus.Replica { return s.replica }

// Router finds the way to the leader and to nodes.
func (s *Server) Router() *rpc.Router { return s.router }

// NodeService is what a client in the same agent talks to.
func (s *Server) NodeService() rpc.NodeService { return s.router.NodeService(s.Nodes) }

// lead does the leader's work until ctx ends or a snapshot replaces the state.
func (s *Server) lead(ctx context.Context, ready func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Also after a restore, this gives the state an index newer than any that a node has seen.
	if err := s.Admin.InitCluster(); err != nil {
		return err
	}
	replaced := s.store.View().Replaced()
	s.Core.SetLeading(true)
	defer s.Core.SetLeading(false)
	s.Nodes.BeginTerm(ctx)

	var loops sync.WaitGroup
	for _, loop := range s.leaderLoops() {
		loops.Go(func() { loop(ctx) })
	}
	ready()
	s.logger.Info("cluster leadership acquired")

	select {
	case <-ctx.Done():
		s.logger.Info("cluster leadership lost")
	case <-replaced:
	}
	cancel()
	loops.Wait()
	return nil
}
