package core

import (
	"context"
	"net/http"
	"time"

	"github.com/drover/drover/rpc"
)

const (
	pathAppliedIndex = "/rpc/server/applied"
	// catchUpTimeout bounds how long a follower waits to reach the leader's index.
	catchUpTimeout = 2 * time.Second
)

// CatchUp waits until a follower has what the leader had committed when it was called, so
// that a token that was just created or deleted takes effect on every server. If no leader
// answers it gives up, and the follower's own state is used.
func (c *Core) CatchUp(ctx context.Context) {
	if leadership := c.replica.Leadership(); leadership.Local || leadership.Address == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	leader, err := c.router.Leader(ctx)
	if err != nil || leader == nil {
		return
	}
	index, err := rpc.Call[uint64](ctx, leader, pathAppliedIndex, struct{}{})
	for err == nil {
		view := c.store.Watch()
		if view.WatchedAppliedIndex() >= *index {
			return
		}
		err = view.Wait(ctx)
	}
}

func (c *Core) serveAppliedIndex(context.Context, *struct{}) (*uint64, error) {
	return new(c.store.View().AppliedIndex()), nil
}

// ServePeers adds the handler that answers other servers' CatchUp.
func (c *Core) ServePeers(mux *http.ServeMux) {
	mux.Handle(pathAppliedIndex, rpc.Handle(c.serveAppliedIndex))
}
