package rpc

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/model"
)

const (
	// electionWait is how long a request waits for an election to end.
	electionWait = 5 * time.Second
	redialPause  = 50 * time.Millisecond
	// oldLeaderPingTimeout is how soon a server that no longer leads must answer a
	// ping for the requests that it holds to stay with it.
	oldLeaderPingTimeout = 2 * time.Second
)

// Leadership says where the leader is.
type Leadership struct {
	// Local is set once this server leads and its state is up to date.
	Local bool
	// Address is another server that leads, or empty.
	Address string
	// Changed is closed when this is out of date.
	Changed <-chan struct{}
}

// Router finds a server's way to the leader, other servers and nodes.
type Router struct {
	pool       *pool
	leadership func() Leadership
	stop       context.CancelFunc

	mu sync.Mutex
	// nodes has a route for each open stream, the newest last. A stream that its
	// node has given up may arrive late, and must not take the other's route with it.
	nodes map[string][]*nodeRoute
}

type nodeRoute struct{ via http.RoundTripper }

// NewRouter returns a router. The handler serves requests that come back over
// connections that the router opened.
func NewRouter(dial DialFunc, handler http.Handler, leadership func() Leadership, logger hclog.Logger) *Router {
	ctx, stop := context.WithCancel(context.Background())
	r := &Router{pool: newPool(dial, handler, logger), leadership: leadership, stop: stop, nodes: map[string][]*nodeRoute{}}
	go r.abandonSilentLeaders(ctx, leadership())
	return r
}

// Use has the router connect only to servers that peering admits. It must come before any call.
func (r *Router) Use(peering *Peering) { r.pool.dial = peering.open }

// abandonSilentLeaders frees the requests and node streams that wait for a
// leader which froze or was cut off, sooner than the session's own pings would.
func (r *Router) abandonSilentLeaders(ctx context.Context, before Leadership) {
	for {
		select {
		case <-before.Changed:
		case <-ctx.Done():
			return
		}
		now := r.leadership()
		if now.Address != before.Address {
			go r.pool.dropIfSilent(before.Address, oldLeaderPingTimeout)
		}
		before = now
	}
}

// Leader returns the way to the leader, or nil if that is this server. It waits
// out an election, and then fails with model.ErrNoLeader.
func (r *Router) Leader(ctx context.Context) (http.RoundTripper, error) {
	if r.leadership().Local {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, electionWait)
	defer cancel()
	for {
		now := r.leadership()
		if now.Local {
			return nil, nil
		}
		var redial <-chan time.Time
		if now.Address != "" {
			if session, err := r.dialLeader(ctx, now); err == nil {
				return session, nil
			}
			redial = time.After(redialPause)
		}
		select {
		case <-now.Changed:
		case <-redial:
		case <-ctx.Done():
			return nil, model.ErrNoLeader
		}
	}
}

// dialLeader gives up when leadership changes: a frozen server accepts
// connections and never greets them.
func (r *Router) dialLeader(ctx context.Context, leader Leadership) (*session, error) {
	if open := r.pool.open(leader.Address); open != nil {
		return open, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-leader.Changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	return r.pool.get(ctx, leader.Address)
}

// Server returns the way to the server at an RPC address.
func (r *Router) Server(ctx context.Context, address string) (http.RoundTripper, error) {
	session, err := r.pool.get(ctx, address)
	if err != nil {
		return nil, model.Unavailable.Errorf("cannot reach server %s: %v", address, err)
	}
	return session, nil
}

// Node returns the next hop towards a node. Requests travel back along the
// node's assignment stream, which always ends at the leader.
func (r *Router) Node(ctx context.Context, nodeID string) (http.RoundTripper, error) {
	if via := r.routeTo(nodeID); via != nil {
		return via, nil
	}
	leader, err := r.Leader(ctx)
	if err == nil && leader == nil {
		err = model.Unavailable.Errorf("No path to node %s: it is not connected to any server", model.ShortID(nodeID))
	}
	return leader, err
}

// routeTo is nil unless the node's stream passes through this server.
func (r *Router) routeTo(nodeID string) http.RoundTripper {
	r.mu.Lock()
	defer r.mu.Unlock()
	if routes := r.nodes[nodeID]; len(routes) > 0 {
		return routes[len(routes)-1].via
	}
	return nil
}

// remember records the way to a node until forget is called.
func (r *Router) remember(nodeID string, via http.RoundTripper) (forget func()) {
	route := &nodeRoute{via}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes[nodeID] = append(r.nodes[nodeID], route)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.nodes[nodeID] = slices.DeleteFunc(r.nodes[nodeID], func(other *nodeRoute) bool { return other == route })
		if len(r.nodes[nodeID]) == 0 {
			delete(r.nodes, nodeID)
		}
	}
}

// Close ends the connections that the router opened.
func (r *Router) Close() {
	r.stop()
	r.pool.close()
}

// NodeService returns a service that calls local while this server leads, and
// the leader otherwise.
func (r *Router) NodeService(local NodeService) NodeService {
	return routedService(func(ctx context.Context, call func(NodeService) error) error {
		leader, err := r.Leader(ctx)
		switch {
		case err != nil:
			return err
		case leader == nil:
			return call(local)
		}
		return call(remoteService{leader})
	})
}

// routedService picks a NodeService for each call.
type routedService func(ctx context.Context, call func(NodeService) error) error

func (route routedService) RegisterNode(ctx context.Context, registration *Registration) (lease *Lease, err error) {
	err = route(ctx, func(s NodeService) (err error) {
		lease, err = s.RegisterNode(ctx, registration)
		return err
	})
	return lease, err
}

func (route routedService) Heartbeat(ctx context.Context, node NodeCredentials) (lease *Lease, err error) {
	err = route(ctx, func(s NodeService) (err error) {
		lease, err = s.Heartbeat(ctx, node)
		return err
	})
	return lease, err
}

func (route routedService) WatchAssignments(ctx context.Context, node NodeCredentials, receive func(*Assignments) error) error {
	return route(ctx, func(s NodeService) error { return s.WatchAssignments(ctx, node, receive) })
}

func (route routedService) ReportAllocs(ctx context.Context, report *StatusReport) error {
	return route(ctx, func(s NodeService) error { return s.ReportAllocs(ctx, report) })
}

func (route routedService) DrainSelf(ctx context.Context, request *SelfDrain) error {
	return route(ctx, func(s NodeService) error { return s.DrainSelf(ctx, request) })
}
