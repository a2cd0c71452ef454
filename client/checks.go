package client

import (
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// Checks returns the latest results of the checks that this node runs for an allocation, or nil.
func (c *Client) Checks(ctx context.Context, allocID string) (api.AllocCheckStatuses, error) {
	alloc, err := c.allocs.find(allocID)
	if err != nil || !model.HasServices(alloc.Look().Alloc.TaskGroup()) {
		return nil, err
	}
	results, err := rpc.AllocChecks.Call(ctx, c.Invoke, &allocID)
	if err != nil {
		return nil, err
	}
	return *results, nil
}
