package httpapi

import (
	"context"
	"errors"
	"time"

	"github.com/drover/drover/model"
)

// leaderAttempts bounds how often one request finds that this server has stopped leading.
const leaderAttempts = 3

// errDeposed has a blocking read start again, at the new leader.
var errDeposed = errors.New("this server has stopped leading")

// onLeader calls local if a quorum confirms that this server leads, and forwards the request
// otherwise.
func (h *handler) onLeader(r *Request, local func() error) error {
	for range leaderAttempts {
		peer, err := h.Server.Router.Leader(r.Context())
		if err != nil || peer != nil {
			return r.forward(peer, err)
		}
		if r.term, err = h.Server.Cluster.ConfirmLeadership(r.Context(), confirmationAge(r.route)); err != nil {
			continue
		}
		if err := local(); !errors.Is(err, errDeposed) {
			return err
		}
	}
	return model.ErrNoLeader
}

// confirmationAge lets a write do with the quorum's last heartbeats, since its commit takes a quorum
// anyway. A leader that was paused or cut off has none so recent, and so passes the write on instead of
// failing it or judging it by an old state. Followers wait four times as long before they elect another.
func confirmationAge(route *Route) time.Duration {
	if route.Target == Leader && route.Method != MethodGet {
		return 250 * time.Millisecond
	}
	return 0
}

// blockContext ends when a blocking read must return: after ?wait, or with the term of the leader that answers it.
func (r *Request) blockContext() (context.Context, func()) {
	ctx, cancel := context.WithTimeout(r.Context(), waitTime(r))
	if r.term == nil {
		return ctx, cancel
	}
	detach := context.AfterFunc(r.term, cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}

// confirmAfterWait is for a read that has blocked, in ctx, and found nothing new. That is
// also what a leader would find that has been deposed meanwhile.
func (r *Request) confirmAfterWait(ctx context.Context) error {
	if r.term == nil || ctx.Err() == nil || r.Context().Err() != nil {
		return nil
	}
	if r.term.Err() == nil {
		if term, err := r.handler.Server.Cluster.ConfirmLeadership(r.Context(), 0); err == nil && term == r.term {
			return nil
		}
	}
	// The new leader waits only for the rest of the time. No time at all would mean the default.
	deadline, _ := ctx.Deadline()
	r.Query.Set("wait", max(time.Until(deadline), time.Millisecond).String())
	r.Raw = r.Raw.Clone(r.Context())
	query := r.Raw.URL.Query()
	query.Set("wait", r.Param("wait"))
	r.Raw.URL.RawQuery = query.Encode()
	r.Writer.Header().Del(nextTokenHeader)
	return errDeposed
}

// checkCutOff holds a server's own client to the rule of every other. Without it, a revoked token would
// open the files and shells of its tasks for as long as the server is cut off. Its other routes
// go by its own copy of the tokens, since an operator needs them in an outage.
func (h *handler) checkCutOff(target Target) error {
	if h.Server == nil || target != AllocNode && target != NamedNode || h.Server.Cluster.LeaderAddress() != "" {
		return nil
	}
	// It is 0 on a server that has heard from no leader since its start.
	if silence := h.Server.Cluster.SinceLastContact(); silence > 0 && silence < h.TokenTTL {
		return nil
	}
	return model.Unavailable.Errorf("cannot check the token: this server has not heard from a leader within acl.token_ttl, %s", h.TokenTTL)
}
