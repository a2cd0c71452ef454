// Package nomad is the server: it wires the state store, raft and the RPC port
// together, runs the leader's loops, and has one method per operation.
package nomad

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/events"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

// Server is one server. Its operations work on the leader only, and fail with
// model.ErrNoLeader elsewhere: callers find the leader through Router.
type Server struct {
	config  Config
	logger  hclog.Logger
	store   *state.Store
	events  *events.Broker
	replica *consensus.Replica
	port    *rpc.Port
	router  *rpc.Router
	// peers serves what arrives over the RPC port.
	peers *http.ServeMux
	// term is set while this server leads.
	term    atomic.Pointer[term]
	ownNode atomic.Pointer[ownNode]
	keyring keyring
	storage storage
	reports reportQueue
}

// leaderLoops run as long as a server leads.
var leaderLoops []func(*Server, context.Context)

// whileLeading adds a loop, from the file that has it.
func whileLeading(loop func(*Server, context.Context)) struct{} {
	leaderLoops = append(leaderLoops, loop)
	return struct{}{}
}

// term is what a leader keeps in memory, and a new leader builds anew.
type term struct {
	ctx    context.Context
	leases *leases
}

// New opens the server's state. Start must follow.
func New(config Config) (*Server, error) {
	s := &Server{config: config, logger: config.Logger, store: state.New(), peers: http.NewServeMux()}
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
	return s, nil
}

// Start opens the RPC port. The handler answers the API requests that other
// agents pass on to this one.
func (s *Server) Start(api http.Handler) {
	s.peers.Handle("/", api)
	s.router.ServeNodes(s.peers, s.NodeService())
	s.peers.Handle(pathStatus, rpc.Handle(s.tellStatus))
	s.peers.Handle(pathAppliedIndex, rpc.Handle(s.tellAppliedIndex))
	s.port.Serve(s.peers)
	s.replica.Lead(s.lead)
}

// Close stops the server. It stays a member of its cluster.
func (s *Server) Close() error {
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
func (s *Server) NodeService() rpc.NodeService { return s.router.NodeService(nodeService{s}) }

// Apply commits a command that needs nothing prepared, and returns once it
// shows in Store.
func (s *Server) Apply(cmd model.Command) (model.Outcome, error) {
	return s.replica.Submit(cmd)()
}

// lead does the leader's work until ctx ends or a snapshot replaces the state.
func (s *Server) lead(ctx context.Context, ready func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Also after a restore, this gives the state an index newer than any that a node has seen.
	if _, err := s.Apply(&model.InitCluster{Scheduler: s.config.Scheduler, Autopilot: s.config.Autopilot}); err != nil {
		return err
	}
	view := s.store.View()
	replaced := view.Replaced()
	current := &term{ctx: ctx, leases: newLeases(s.config.Heartbeats, view.Nodes())}
	s.term.Store(current)
	defer s.term.Store(nil)

	var loops sync.WaitGroup
	for _, loop := range []func(context.Context){
		func(ctx context.Context) { s.expireNodes(ctx, current.leases) },
		s.schedule,
		s.watchDeployments,
		s.watchDrains,
		s.launchPeriodicJobs,
		s.collectPeriodically,
	} {
		loops.Go(func() { loop(ctx) })
	}
	for _, loop := range leaderLoops {
		loops.Go(func() { loop(s, ctx) })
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

// applyAll commits the commands together, in order.
func (s *Server) applyAll(commands []model.Command) error {
	var waits []func() (model.Outcome, error)
	for _, cmd := range commands {
		waits = append(waits, s.replica.Submit(cmd))
	}
	var errs []error
	for _, wait := range waits {
		_, err := wait()
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
