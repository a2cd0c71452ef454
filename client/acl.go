package client

import (
	"context"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// ServersHaveACLs reports what the leader last said, also before the agent restarted.
func (c *Client) ServersHaveACLs() bool { return c.lease.serverACLs.Load() }

// ResolveToken asks the leader what a caller's secret stands for.
func (c *Client) ResolveToken(ctx context.Context, request *model.GrantRequest) (*model.Grant, error) {
	return rpc.ResolveToken.Call(ctx, c.invokeServers, request)
}

// MigrationToken is what this node shows to fetch the data of an allocation that it succeeds.
func (c *Client) MigrationToken(allocID string) string {
	return model.MigrationToken(c.NodeID(), model.Hash(c.credentials.Secret), allocID)
}

// NamespaceOf returns the namespace of an allocation on this node.
func (c *Client) NamespaceOf(allocID string) (string, error) {
	r, err := c.allocs.find(allocID)
	if err != nil {
		return "", err
	}
	return r.Summary().Alloc.Namespace, nil
}

// OnHost reports whether a command beside the task would see the node's own files.
func (t *RunningTask) OnHost() bool {
	return driver.IsolationOf(t.client.node.Drivers[t.Spec.Driver]) == driver.OnHost
}
