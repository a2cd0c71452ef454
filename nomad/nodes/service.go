// Package nodes is the leader's side of its clients: registration, heartbeats,
// assignments, status reports and drains.
package nodes

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/rpc"
)

// Config holds the settings for nodes.
type Config struct {
	// Region is the only one that a node may register in.
	Region string
	// ACLs tells clients, in each lease, to enforce ACLs.
	ACLs       bool
	Heartbeats HeartbeatConfig
}

// Service implements rpc.NodeService, and the operator's operations on nodes.
// It works on the leader only.
type Service struct {
	core    *core.Core
	config  Config
	methods map[string]core.NodeMethod
	reports reportQueue
	// foreignNodes spaces out warnings, since a refused node tries again and again.
	foreignNodes rate.Sometimes
	// term is nil unless this server leads.
	term atomic.Pointer[term]
}

// term is what a leader keeps in memory about nodes. Each new leader builds its own.
type term struct {
	ctx    context.Context
	leases *leases
}

// New returns the node service of a server. Clients can invoke its own methods
// and those of other services that are given here.
func New(c *core.Core, config Config, others []core.NodeMethod) *Service {
	s := &Service{core: c, config: config, methods: map[string]core.NodeMethod{}, foreignNodes: rate.Sometimes{Interval: time.Minute}}
	own := []core.NodeMethod{core.Serve(rpc.AwaitWithdrawal, s.awaitWithdrawal)}
	for _, method := range slices.Concat(own, others) {
		s.methods[method.Name] = method
	}
	return s
}

// BeginTerm gives every ready node a lease and starts accepting calls. It is apart
// from Lead so that it can finish before requests are routed here. Lead must follow.
func (s *Service) BeginTerm(ctx context.Context) {
	s.term.Store(&term{ctx: ctx, leases: newLeases(s.config.Heartbeats, s.core.View().Nodes())})
}

// Lead expires leases and advances drains until ctx ends, and then ends the term.
func (s *Service) Lead(ctx context.Context) {
	defer s.term.Store(nil)
	leases := s.term.Load().leases
	core.RunAll(ctx, func(ctx context.Context) { s.expireNodes(ctx, leases) }, s.watchDrains)
}

// bind returns a context that also ends with this server's leadership.
func (t *term) bind(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(t.ctx, func() { cancel(model.Unavailable.Errorf("the leader has changed")) })
	return ctx, func() {
		detach()
		cancel(nil)
	}
}
