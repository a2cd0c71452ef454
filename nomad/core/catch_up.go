package core

import (
	"context"
	"net/http"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	pathAppliedIndex = "/rpc/server/applied"
	// catchUpTimeout bounds how long a follower waits to reach the leader's index.
	catchUpTimeout = 2 * time.Second
)

// CatchUp waits until this server has what the leader had committed when it was called, so that
// a token that was just created or deleted takes effect on every server. It reports whether that
// worked. If no leader answers it gives up, and the server's own state is all there is.
func (c *Core) CatchUp(ctx context.Context) bool {
	if leadership := c.replica.Leadership(); !leadership.Local && leadership.Address == "" {
		return false
	}
	return c.catchUp(ctx) == nil
}

// catchUp also waits for there to be a leader.
func (c *Core) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	index, err := c.leaderIndex(ctx)
	for err == nil {
		view := c.store.Watch()
		if view.WatchedAppliedIndex() >= *index {
			return nil
		}
		err = view.Wait(ctx)
	}
	return err
}

// leaderIndex is the applied index of a leader that a quorum has confirmed.
func (c *Core) leaderIndex(ctx context.Context) (*uint64, error) {
	leader, err := c.router.Leader(ctx)
	if err == nil && leader == nil {
		if _, err := c.replica.ConfirmLeadership(ctx, 0); err == nil {
			return new(c.store.View().AppliedIndex()), nil
		}
		// This server has just learned that it was deposed.
		leader, err = c.router.Leader(ctx)
	}
	if err != nil || leader == nil {
		return nil, model.ErrNoLeader
	}
	return rpc.Call[uint64](ctx, leader, pathAppliedIndex, struct{}{})
}

func (c *Core) serveAppliedIndex(ctx context.Context, _ *struct{}) (*uint64, error) {
	return c.leaderIndex(ctx)
}

// ServePeers adds the handler that answers other servers' CatchUp.
func (c *Core) ServePeers(mux *http.ServeMux) {
	mux.Handle(pathAppliedIndex, rpc.Handle(c.serveAppliedIndex))
}
