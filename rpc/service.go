// Package rpc carries traffic between agents over the one RPC port.
package rpc

import (
	"context"
	"encoding/json"
)

// NodeService is what a client asks of the servers. In a combined agent it is
// a direct call, so neither side may change a value that it has passed or got.
//
// Any call may fail and be repeated. An error of kind model.Unregistered asks
// for RegisterNode; model.Denied and model.Invalid will not go away by waiting.
type NodeService interface {
	// RegisterNode stores the node's facts and marks it ready.
	RegisterNode(ctx context.Context, registration *Registration) (*Lease, error)

	// Heartbeat renews the node's lease.
	Heartbeat(ctx context.Context, node NodeCredentials) (*Lease, error)

	// WatchAssignments calls receive with the node's full set, then with each
	// change, until ctx ends or the stream breaks. It always returns an error.
	WatchAssignments(ctx context.Context, node NodeCredentials, receive func(*Assignments) error) error

	// ReportAllocs returns once the observations are committed.
	ReportAllocs(ctx context.Context, report *StatusReport) error

	// DrainSelf drains the node, and returns when that is complete.
	DrainSelf(ctx context.Context, request *SelfDrain) error

	// Invoke makes any other call: see Method.
	Invoke(ctx context.Context, call *Invocation) (json.RawMessage, error)
}
