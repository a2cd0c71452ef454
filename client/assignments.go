package client

import (
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

func (c *Client) followAssignments() {
	if !c.await(c.lease.registered) {
		return
	}
	for backoff := serverBackoff; ; {
		err := c.config.Servers.WatchAssignments(c.ctx, c.credentials, func(set *rpc.Assignments) error {
			if err := c.allocs.assign(set); err != nil {
				c.logger.Warn("ignoring a server's assignments", "error", err)
				return err
			}
			if err := c.store.SetClusterID(set.ClusterID); err != nil {
				c.logger.Error("cannot save the ID of the node's cluster", "error", err)
			}
			backoff.Reset()
			return nil
		})
		c.callFailed("following assignments", err)
		if !backoff.Wait(c.ctx) {
			return
		}
	}
}

// callFailed logs a failed call. Unreachable servers are left for the heartbeat to warn about.
func (c *Client) callFailed(doing string, err error) {
	switch kind := model.KindOf(err); {
	case c.ctx.Err() != nil:
	case kind == model.Unregistered:
		c.lease.renewSoon.Notify()
	case kind == model.Denied || kind == model.Invalid:
		c.logger.Error("the servers refused a request", "while", doing, "error", err)
	default:
		c.logger.Debug("a request to the servers failed", "while", doing, "error", err)
	}
}
