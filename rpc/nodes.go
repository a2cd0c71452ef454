package rpc

import (
	"context"
	"net/http"
)

const (
	pathRegister    = "/rpc/node/register"
	pathHeartbeat   = "/rpc/node/heartbeat"
	pathAssignments = "/rpc/node/assignments"
	pathReport      = "/rpc/node/report"
	pathDrain       = "/rpc/node/drain"
)

// remoteService is a NodeService at the other end of a session.
type remoteService struct{ peer http.RoundTripper }

func (s remoteService) RegisterNode(ctx context.Context, registration *Registration) (*Lease, error) {
	return Call[Lease](ctx, s.peer, pathRegister, registration)
}

func (s remoteService) Heartbeat(ctx context.Context, node NodeCredentials) (*Lease, error) {
	return Call[Lease](ctx, s.peer, pathHeartbeat, node)
}

func (s remoteService) WatchAssignments(ctx context.Context, node NodeCredentials, receive func(*Assignments) error) error {
	return stream(ctx, s.peer, pathAssignments, node, func(set *Assignments) error {
		if err := set.Link(); err != nil {
			return err
		}
		return receive(set)
	})
}

func (s remoteService) ReportAllocs(ctx context.Context, report *StatusReport) error {
	_, err := Call[struct{}](ctx, s.peer, pathReport, report)
	return err
}

func (s remoteService) DrainSelf(ctx context.Context, request *SelfDrain) error {
	_, err := Call[struct{}](ctx, s.peer, pathDrain, request)
	return err
}

// ServeNodes offers the service to clients on mux.
func (r *Router) ServeNodes(mux *http.ServeMux, service NodeService) {
	mux.Handle(pathInvokeServer, Invoker(service.Invoke).Handler())
	mux.Handle(pathRegister, Handle(service.RegisterNode))
	mux.Handle(pathHeartbeat, Handle(func(ctx context.Context, node *NodeCredentials) (*Lease, error) {
		return service.Heartbeat(ctx, *node)
	}))
	mux.Handle(pathReport, Handle(func(ctx context.Context, report *StatusReport) (*struct{}, error) {
		return &struct{}{}, service.ReportAllocs(ctx, report)
	}))
	mux.Handle(pathDrain, Handle(func(ctx context.Context, request *SelfDrain) (*struct{}, error) {
		return &struct{}{}, service.DrainSelf(ctx, request)
	}))
	mux.Handle(pathAssignments, handleFeed(func(ctx context.Context, node *NodeCredentials, send func(*Assignments) error) error {
		forget := func() {}
		defer func() { forget() }()
		return service.WatchAssignments(ctx, *node, func(set *Assignments) error {
			// The first set shows that the leader accepted the credentials.
			if set.Full {
				forget = r.remember(node.NodeID, callerOf(ctx))
			}
			packed := *set
			packed.Pack()
			return send(&packed)
		})
	}))
}
