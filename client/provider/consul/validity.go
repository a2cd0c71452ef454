package consul

import (
	"context"
	"errors"
	"fmt"
	"time"

	consulapi "github.com/hashicorp/consul/api"

	"github.com/drover/drover/internal/retry"
)

const (
	// TokenLag is how long Consul may deny knowing a token that has not worked yet.
	TokenLag = time.Minute
	// quietLag is how long a new token is waited for before the wait is shown.
	quietLag = 2 * time.Second
)

// errTokenLags does not wrap Consul's answer, which would count as a refusal.
var errTokenLags = errors.New("the new token has not reached the Consul agent yet")

// readToken asks about a token itself. Unlike other calls, it leaves no "not found" in the agent's cache.
func (a *Agent) readToken(ctx context.Context, token Token, stale bool) error {
	return a.call(ctx, token.Secret, func(q *consulapi.QueryOptions) error {
		q.AllowStale, q.RequireConsistent = stale, !stale
		_, _, err := a.api.ACL().TokenReadSelf(q)
		return err
	})
}

// awaitToken waits for a new token to get from Consul's leader to the server that the agent asks.
func (a *Agent) awaitToken(ctx context.Context, token Token) error {
	if token.Secret == "" {
		return nil
	}
	backoff := retry.Backoff{First: 10 * time.Millisecond, Max: firstPause}
	for began := time.Now(); time.Since(began) < quietLag; {
		switch err := a.readToken(ctx, token, true); {
		case tokenUnknown(err):
		case err == nil || refused(err): // a proxy may bar this one route
			return nil
		default:
			return fmt.Errorf("reading the new token: %w", err)
		}
		if !backoff.Wait(ctx) {
			return ctx.Err()
		}
	}
	return errTokenLags
}

// deleted believes only Consul's leader, so neither an outage nor a server that lags costs a token.
func (a *Agent) deleted(ctx context.Context, token Token) bool {
	return token.Secret != "" && tokenUnknown(a.readToken(ctx, token, true)) && tokenUnknown(a.readToken(ctx, token, false))
}

// untilCheck is how soon to look at a token again. However short its life, that is no busy loop.
func (t Token) untilCheck() time.Duration {
	if t.Expires.IsZero() {
		return idlePause
	}
	return min(max(time.Until(t.RenewAt()), time.Second), idlePause)
}

func (t Token) expiring() bool { return !t.Expires.IsZero() && !time.Now().Before(t.RenewAt()) }

// AwaitEnd returns when ctx ends, or the token is about to expire or has been deleted.
func (a *Agent) AwaitEnd(ctx context.Context, token Token) {
	if token.Secret == "" {
		<-ctx.Done()
	}
	for retry.Sleep(ctx, token.untilCheck()) {
		if token.expiring() || a.deleted(ctx, token) {
			return
		}
	}
}
