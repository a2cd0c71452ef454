package rpc

import (
	"context"
	"encoding/json"

	"github.com/drover/drover/model"
)

// RelayToNode passes the leader's call on to a client that is connected to this server.
func (r *Router) RelayToNode(ctx context.Context, call *Invocation) (json.RawMessage, error) {
	via := r.routeTo(call.NodeID)
	// A leader has its own way, and is nobody's relay.
	if via == nil || r.leadership().Local {
		return nil, model.Unavailable.Errorf("No path to node %s: it is not connected to this server", model.ShortID(call.NodeID))
	}
	return invokerAt(via, PathInvokeNode)(ctx, call)
}
