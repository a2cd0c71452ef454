package httpapi

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// A Target is the agent that answers a route. Any other agent forwards the request.
type Target string

// The values are what docs/reference/routes.md shows.
const (
	ThisAgent Target = "this agent"
	AnyServer Target = "any server"
	Leader    Target = "leader"
	// LeaderOrStale is for reads: with ?stale, any server will do.
	LeaderOrStale Target = "leader, or stale"
	// AllocNode is the client that runs the allocation in Request.AllocID.
	AllocNode Target = "allocation's node"
	// NamedNode is this agent's client, unless ?node_id or the body's NodeID names another.
	NamedNode Target = "named node"
)

// dispatch answers a request here, or forwards it one hop towards its target.
func (h *handler) dispatch(r *Request) error {
	switch target := r.route.Target; {
	case target == ThisAgent:
		return answer(r)
	case target == AllocNode:
		return h.serveOnAllocNode(r)
	case target == NamedNode:
		return h.serveOnNamedNode(r)
	case h.Server == nil:
		return h.forwardToServer(r)
	case target == AnyServer, target == LeaderOrStale && r.Flag("stale"):
		return answer(r)
	}
	return h.onLeader(r, func() error { return answer(r) })
}

// forward proxies the request to a peer. It takes both results of looking the peer up.
func (r *Request) forward(peer http.RoundTripper, unreachable error) error {
	if unreachable != nil {
		return unreachable
	}
	out := r.Raw
	if r.EnforcesACLs() {
		out = out.Clone(r.Context())
		out.Header.Set(enforceHeader, "true")
		// A proxy drops the headers that Connection names, which must not include that one.
		if out.Header.Del("Connection"); out.Header.Get("Upgrade") != "" {
			out.Header.Set("Connection", "Upgrade")
		}
	}
	return rpc.Proxy(r.Writer, out, peer)
}

func (h *handler) forwardToServer(r *Request) error {
	if rpc.FromPeer(r.Raw) {
		return errors.New("a server sent this request to a client that cannot answer it")
	}
	return r.forward(h.Uplink.Server(r.Context()))
}

// serveOnAllocNode tries this agent's client first, which needs no server.
func (h *handler) serveOnAllocNode(r *Request) error {
	unknown := NotFound("Unknown allocation %q", r.AllocID())
	if h.Client != nil {
		err := answer(r)
		if model.KindOf(err) != model.NotFound || r.streaming {
			return err
		}
		unknown = AsClientError(err)
	}
	if h.Server == nil {
		if rpc.FromPeer(r.Raw) {
			return unknown
		}
		return h.forwardToServer(r)
	}
	alloc := r.View().Alloc(r.AllocID())
	switch {
	case alloc == nil:
		// This server may be behind the leader.
		return h.onLeader(r, func() error { return unknown })
	case h.isOwnNode(alloc.NodeID):
		return unknown
	}
	return h.forwardToNode(r, alloc.NodeID)
}

func (h *handler) serveOnNamedNode(r *Request) error {
	id := r.Param("node_id")
	if id == "" {
		body, err := r.Body()
		if err != nil {
			return err
		}
		// The route's handler reports a body that is not JSON.
		var named struct{ NodeID string }
		_ = json.Unmarshal(asUTF8(body), &named)
		id = named.NodeID
	}
	switch {
	case h.isOwnNode(id), id == "" && h.Client != nil:
		return answer(r)
	case id == "":
		return BadRequest("No local Node and node_id not provided: this agent runs no client")
	case h.Server == nil:
		return h.forwardToServer(r)
	case r.View().Node(id) == nil:
		return h.onLeader(r, func() error { return NotFound("Unknown node %s", id) })
	}
	return h.forwardToNode(r, id)
}

func (h *handler) forwardToNode(r *Request, id string) error {
	if node := r.View().Node(id); node != nil && node.Unswapped {
		// This server may be behind the leader.
		return h.onLeader(r, func() error { return model.ErrUnswapped(node) })
	}
	return r.forward(h.Server.Router.Node(r.Context(), id))
}

func (h *handler) isOwnNode(id string) bool { return h.Client != nil && h.Client.NodeID() == id }

// OnNamedAgent calls local, unless ?node_id or ?server_id names another agent. It
// then forwards the request towards that one.
func (r *Request) OnNamedAgent(local func() error) error {
	h, node, server := r.handler, r.Param("node_id"), r.Param("server_id")
	switch {
	case node != "" && server != "":
		return BadRequest("Cannot target node and server simultaneously")
	case node != "" && !h.isOwnNode(node):
		return h.serveOnNamedNode(r)
	case server == "":
		return local()
	case h.Server == nil:
		return h.forwardToServer(r)
	case server == "leader":
		return h.onLeader(r, local)
	}
	address, self, found := h.Server.FindPeer(server)
	if !found {
		return BadRequest("unknown Nomad server %s", server)
	} else if self {
		return local()
	}
	return r.forward(h.Server.Router.Server(r.Context(), address))
}
