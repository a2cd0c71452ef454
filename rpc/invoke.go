package rpc

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/drover/drover/model"
)

const (
	pathInvokeServer = "/rpc/node/invoke"
	// PathInvokeNode is where an agent takes the leader's calls to its client.
	PathInvokeNode = clientCalls + "invoke"
)

// Method names a call between a client and the leader, in either direction, and
// ties it to its types. The name is part of the protocol. Any call may be repeated.
type Method[Request, Response any] string

// Invoker carries an invocation to the other side, or answers it there.
type Invoker func(ctx context.Context, call *Invocation) (json.RawMessage, error)

// Call invokes the method.
func (m Method[Request, Response]) Call(ctx context.Context, invoke Invoker, request *Request) (*Response, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	if body, err = invoke(ctx, &Invocation{Method: string(m), Body: body}); err != nil {
		return nil, err
	}
	response := new(Response)
	if err := json.Unmarshal(body, response); err != nil {
		return nil, fmt.Errorf("reading the reply to %s: %w", m, err)
	}
	return response, nil
}

// Serve returns what answers the method.
func (m Method[Request, Response]) Serve(serve func(context.Context, *Request) (*Response, error)) Invoker {
	return func(ctx context.Context, call *Invocation) (json.RawMessage, error) {
		request := new(Request)
		if err := json.Unmarshal(call.Body, request); err != nil {
			return nil, model.Invalid.Errorf("bad request to %s: %v", m, err)
		}
		response, err := serve(ctx, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(response)
	}
}

// UnknownMethod is the answer to a call from a newer agent.
func UnknownMethod(call *Invocation) error {
	return model.Invalid.Errorf("this agent does not know the call %q; is it older than its caller?", call.Method)
}

// Handler serves the invoker over the RPC port.
func (invoke Invoker) Handler() http.Handler {
	return Handle(func(ctx context.Context, call *Invocation) (*json.RawMessage, error) {
		body, err := invoke(ctx, call)
		return &body, err
	})
}

func invokerAt(peer http.RoundTripper, path string) Invoker {
	return func(ctx context.Context, call *Invocation) (json.RawMessage, error) {
		body, err := Call[json.RawMessage](ctx, peer, path, call)
		if err != nil {
			return nil, err
		}
		return *body, nil
	}
}

// NodeInvoker reaches the client of another agent, from the leader.
func (r *Router) NodeInvoker(nodeID string) Invoker {
	return func(ctx context.Context, call *Invocation) (json.RawMessage, error) {
		if !r.leadership().Local {
			return nil, model.ErrNoLeader
		}
		peer, err := r.Node(ctx, nodeID)
		if err != nil {
			return nil, err
		}
		call.NodeID = nodeID
		return invokerAt(peer, PathInvokeNode)(ctx, call)
	}
}

func (s remoteService) Invoke(ctx context.Context, call *Invocation) (json.RawMessage, error) {
	return invokerAt(s.peer, pathInvokeServer)(ctx, call)
}

func (route routedService) Invoke(ctx context.Context, call *Invocation) (body json.RawMessage, err error) {
	err = route(ctx, func(s NodeService) (err error) {
		body, err = s.Invoke(ctx, call)
		return err
	})
	return body, err
}
