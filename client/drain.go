package client

import (
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/model"
)

// Drain drains the node and returns when that is complete. The next agent on
// this state directory makes the node eligible again.
func (c *Client) Drain(ctx context.Context, spec api.DrainSpec) error {
	// The last agent's drain must not be undone after this one has begun.
	c.stopUndoing()
	<-c.undone
	if err := c.editNotes(func(n *notes) { n.Drained = true }); err != nil {
		return err
	}
	return c.drainSelf(ctx, &spec)
}

func (c *Client) undoDrain(ctx context.Context) {
	defer close(c.undone)
	if !c.readNotes().Drained {
		return
	}
	select {
	case <-c.lease.registered:
	case <-ctx.Done():
		return
	}
	err := c.drainSelf(ctx, nil)
	if err == nil {
		err = c.editNotes(func(n *notes) { n.Drained = false })
	}
	if err != nil && ctx.Err() == nil {
		c.logger.Error("cannot make the node eligible again after drain_on_shutdown", "error", err)
	}
}

func (c *Client) drainSelf(ctx context.Context, spec *api.DrainSpec) error {
	for retry := (backoff{}); ; {
		err := c.config.Servers.DrainSelf(ctx, &model.SelfDrain{NodeCredentials: c.credentials, Spec: spec})
		if kind := model.KindOf(err); err == nil || kind == model.Denied || kind == model.Invalid {
			return err
		}
		if c.callFailed("changing the node's drain", err); !pause(ctx, retry.next(), nil) {
			return err
		}
	}
}
