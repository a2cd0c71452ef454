package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// A place is the agent that answers a route.
type place string

const (
	thisAgent place = "this agent"
	anyServer place = "any server"
	leader    place = "leader"
	// leaderOrStale is for reads: with ?stale, any server will do.
	leaderOrStale place = "leader, or stale"
	// allocNode runs the allocation that allocID names, or else the path.
	allocNode place = "allocation's node"
	// namedNode is this one, unless node_id or the body's NodeID names another.
	namedNode place = "named node"
)

func (p place) serve(r *request) error {
	switch {
	case p == thisAgent:
		return r.answer()
	case p == allocNode:
		return r.serveOnAllocNode()
	case p == namedNode:
		return r.serveOnNamedNode()
	case r.Server == nil:
		return r.passToServer()
	case p == anyServer, p == leaderOrStale && r.flag("stale"):
		return r.answer()
	}
	return r.onLeader(r.answer)
}

// onLeader calls local if this server leads, and passes the request on otherwise.
func (r *request) onLeader(local func() error) error {
	peer, err := r.Server.Router().Leader(r.ctx())
	if err == nil && peer == nil {
		return local()
	}
	return r.passTo(peer, err)
}

func (r *request) passTo(peer http.RoundTripper, unreachable error) error {
	if unreachable != nil {
		return unreachable
	}
	return rpc.Proxy(r.w, r.forPeer(), peer)
}

func (r *request) passToServer() error {
	if rpc.FromPeer(r.raw) {
		return errors.New("a server sent this request to a client that cannot answer it")
	}
	return r.passTo(r.Uplink.Server(r.ctx()))
}

func (r *request) allocID() string { return cmp.Or(r.param("allocID"), r.id()) }

// serveOnAllocNode tries this agent's client first, which needs no server.
func (r *request) serveOnAllocNode() error {
	unknown := notFound("Unknown allocation %q", r.allocID())
	if r.Client != nil {
		err := r.answer()
		if model.KindOf(err) != model.NotFound || r.streaming {
			return err
		}
		unknown = blameCaller(err)
	}
	if r.Server == nil {
		if rpc.FromPeer(r.raw) {
			return unknown
		}
		return r.passToServer()
	}
	alloc := r.Server.Store().View().Alloc(r.allocID())
	switch {
	case alloc == nil:
		// This server may only be behind.
		return r.onLeader(func() error { return unknown })
	case r.isOwnNode(alloc.NodeID):
		return unknown
	}
	return r.passTo(r.Server.Router().Node(r.ctx(), alloc.NodeID))
}

func (r *request) serveOnNamedNode() error {
	id := r.param("node_id")
	if id == "" {
		body, err := r.body()
		if err != nil {
			return err
		}
		// The handler reports a body that is not JSON.
		var named struct{ NodeID string }
		_ = json.Unmarshal(withoutBOM(body), &named)
		id = named.NodeID
	}
	switch {
	case r.isOwnNode(id), id == "" && r.Client != nil:
		return r.answer()
	case id == "":
		return badRequest("No local Node and node_id not provided: this agent runs no client")
	case r.Server == nil:
		return r.passToServer()
	case r.Server.Store().View().Node(id) == nil:
		return r.onLeader(func() error { return notFound("Unknown node %s", id) })
	}
	return r.passTo(r.Server.Router().Node(r.ctx(), id))
}

func (r *request) isOwnNode(id string) bool { return r.Client != nil && r.Client.NodeID() == id }
