package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// ACLSwitch says whether a server's cluster has ACLs on.
type ACLSwitch interface {
	On(context.Context) bool
	// Reason says why they are on, if no configuration does.
	Reason() string
	// Waiting says that the server needs approval to join, and so has neither a leader nor its tokens.
	Waiting() bool
	// WhileOff returns a context that ends when they come on.
	WhileOff() context.Context
}

// needsACLs holds every agent to its cluster's setting: one forgotten acl block would
// otherwise open a server's snapshots, or the files and shells of all a client's tasks.
func (h *handler) needsACLs(raw *http.Request) bool {
	return h.ACLs || rpc.FromPeer(raw) && raw.Header.Get(enforceHeader) != "" ||
		h.Uplink != nil && h.Client.ServersHaveACLs() || h.Server != nil && h.Server.ACLs.On(raw.Context())
}

// endWhenACLsComeOn keeps a stream or blocking read that began without ACLs from outlasting
// that state. A write may be the very one that turns them on.
func (h *handler) endWhenACLsComeOn(r *Request) (release func()) {
	if h.Server == nil || r.Raw.Method != http.MethodGet {
		return func() {}
	}
	ctx, cancel := context.WithCancel(r.Context())
	detach := context.AfterFunc(h.Server.ACLs.WhileOff(), cancel)
	r.Raw = r.Raw.WithContext(ctx)
	return func() {
		detach()
		cancel()
	}
}

// explainDenial tells an operator why a server that awaits approval answers nothing, and one
// who has turned ACLs off in every file why they are still on.
func (h *handler) explainDenial(r *Request, err error) error {
	if h.Server != nil && (errors.Is(err, model.ErrNoLeader) || errors.Is(err, model.ErrDenied)) && h.Server.ACLs.Waiting() {
		return fmt.Errorf(`%w: this server is waiting for approval to join its cluster. Run "nomad server approve" at a server that has joined; this one's log has the whole command`, err)
	}
	if h.Server != nil && h.Server.TakeoverWait != nil && errors.Is(err, model.ErrNoLeader) {
		if wait := h.Server.TakeoverWait(); wait != "" {
			return fmt.Errorf("%w: this server is taking over from upstream, and waits for %s", err, wait)
		}
	}
	if h.Server == nil || r.guard == nil || r.guard.secret != "" || !errors.Is(err, model.ErrDenied) {
		return err
	}
	if reason := h.Server.ACLs.Reason(); reason != "" {
		return model.Denied.Errorf("%v: %s", err, reason)
	}
	return err
}
