package agent

import (
	"context"
	"encoding/json"

	"github.com/drover/drover/rpc"
)

// invokeNode takes the leader's call to a node. It arrives along that node's
// assignment stream, which may lead through a follower.
func (a *agent) invokeNode(ctx context.Context, call *rpc.Invocation) (json.RawMessage, error) {
	if a.server == nil || a.client != nil && call.NodeID == a.client.NodeID() {
		return a.client.Invoke(ctx, call)
	}
	return a.server.Router().RelayToNode(ctx, call)
}
