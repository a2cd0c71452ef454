package client

import (
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// Drain drains the node and returns when that is complete. As upstream, the node
// stays ineligible afterwards.
func (c *Client) Drain(ctx context.Context, spec api.DrainSpec) error {
	for backoff := serverBackoff; ; {
		err := c.config.Servers.DrainSelf(ctx, &rpc.SelfDrain{NodeCredentials: c.credentials, Spec: spec})
		if kind := model.KindOf(err); err == nil || kind == model.Denied || kind == model.Invalid {
			return err
		}
		if c.callFailed("draining the node", err); !backoff.Wait(ctx) {
			return err
		}
	}
}
