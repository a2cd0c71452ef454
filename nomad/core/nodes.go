package core

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

// A NodeMethod is a call that the leader answers for clients.
type NodeMethod struct {
	Name string
	// For returns the handler for calls from one authenticated node.
	For func(caller *model.Node) rpc.Invoker
}

// Serve makes a NodeMethod. The handler gets the authenticated caller, and a
// context that ends with this server's leadership.
func Serve[Request, Response any](method rpc.Method[Request, Response],
	handle func(ctx context.Context, caller *model.Node, request *Request) (*Response, error),
) NodeMethod {
	return NodeMethod{Name: string(method), For: func(caller *model.Node) rpc.Invoker {
		return method.Serve(func(ctx context.Context, request *Request) (*Response, error) {
			return handle(ctx, caller, request)
		})
	}}
}

// Confirmed has each method wait for a quorum to confirm the leader. A deposed one would
// otherwise accept a deleted token, or sign for an allocation that has been stopped.
func (c *Core) Confirmed(methods []NodeMethod) (confirmed []NodeMethod) {
	for _, method := range methods {
		confirmed = append(confirmed, NodeMethod{Name: method.Name, For: func(caller *model.Node) rpc.Invoker {
			return func(ctx context.Context, call *rpc.Invocation) (json.RawMessage, error) {
				if _, err := c.replica.ConfirmLeadership(ctx, 0); err != nil {
					return nil, err
				}
				return method.For(caller)(ctx, call)
			}
		}})
	}
	return confirmed
}

// localNode is the client that runs in the same agent as this server.
type localNode struct {
	id     string
	invoke rpc.Invoker
}

// SetLocalNode makes calls to the client in this server's own agent bypass the network.
func (c *Core) SetLocalNode(id string, invoke rpc.Invoker) { c.localNode.Store(&localNode{id, invoke}) }

// NodeInvoker is how the leader calls a client.
func (c *Core) NodeInvoker(nodeID string) rpc.Invoker {
	if local := c.localNode.Load(); local != nil && local.id == nodeID {
		return local.invoke
	}
	if node := c.View().Node(nodeID); node != nil && node.Unswapped {
		return func(context.Context, *rpc.Invocation) (json.RawMessage, error) { return nil, model.ErrUnswapped(node) }
	}
	return c.router.NodeInvoker(nodeID)
}

// PluginTypes returns the CSI plugin types (controller, node or monolith) that a live
// allocation on the node runs. What a node says about its plugins is checked against it.
func PluginTypes(view *state.View, nodeID, allocID, pluginID string) (types []api.CSIPluginType) {
	alloc := view.Alloc(allocID)
	if alloc == nil || alloc.NodeID != nodeID || !alloc.MayRun() || view.NodeOf(alloc) == nil {
		return nil
	}
	for _, task := range alloc.TaskGroup().Tasks {
		if plugin := task.CSIPluginConfig; plugin != nil && plugin.ID == pluginID {
			types = append(types, plugin.Type)
		}
	}
	return types
}
