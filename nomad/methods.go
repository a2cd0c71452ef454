package nomad

import (
	"context"
	"encoding/json"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// nodeMethods holds what clients may invoke, by name.
var nodeMethods = map[string]func(*Server, *model.Node) rpc.Invoker{}

// serveNodes has the leader answer a method. The node is the authenticated
// caller, and ctx ends with this server's leadership.
func serveNodes[Request, Response any](method rpc.Method[Request, Response],
	serve func(s *Server, ctx context.Context, node *model.Node, request *Request) (*Response, error),
) struct{} {
	nodeMethods[string(method)] = func(s *Server, node *model.Node) rpc.Invoker {
		return method.Serve(func(ctx context.Context, request *Request) (*Response, error) {
			return serve(s, ctx, node, request)
		})
	}
	return struct{}{}
}

func (s nodeService) Invoke(ctx context.Context, call *model.Invocation) (json.RawMessage, error) {
	current, node, err := s.authenticate(call.NodeCredentials)
	if err != nil {
		return nil, err
	}
	bind := nodeMethods[call.Method]
	if bind == nil {
		return nil, rpc.UnknownMethod(call)
	}
	ctx, done := current.during(ctx)
	defer done()
	return bind(s.Server, node)(ctx, call)
}

type ownNode struct {
	id     string
	invoke rpc.Invoker
}

// SetOwnNode introduces the client in this server's agent.
func (s *Server) SetOwnNode(id string, invoke rpc.Invoker) { s.ownNode.Store(&ownNode{id, invoke}) }

// NodeInvoker is how the leader calls a client.
func (s *Server) NodeInvoker(nodeID string) rpc.Invoker {
	if own := s.ownNode.Load(); own != nil && own.id == nodeID {
		return own.invoke
	}
	return s.router.NodeInvoker(nodeID)
}
