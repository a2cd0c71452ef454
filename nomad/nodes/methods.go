package nodes

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/drover/drover/rpc"
)

// Invoke answers a client's call of one of the Methods.
func (s *Service) Invoke(ctx context.Context, call *rpc.Invocation) (json.RawMessage, error) {
	if call.Method == string(rpc.AskTakeover) {
		return rpc.AskTakeover.Serve(s.tellTakeover)(ctx, call)
	}
	current, node, err := s.authenticate(call.NodeCredentials)
	if err != nil {
		return nil, err
	}
	method, known := s.methods[call.Method]
	if !known {
		return nil, rpc.UnknownMethod(call)
	}
	ctx, done := current.bind(ctx)
	defer done()
	return method.For(node)(ctx, call)
}

// Methods returns the names of all that clients may Invoke.
func (s *Service) Methods() []string { return slices.Sorted(maps.Keys(s.methods)) }
