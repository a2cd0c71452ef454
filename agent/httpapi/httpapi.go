// Package httpapi is the framework of the HTTP API. It matches a request to a
// Route, forwards it to the agent that must answer, checks its token, and encodes
// the handler's result. It also gives handlers bodies, blocking reads and paging.
//
// It has no routes: those are in the packages under agent/routes.
package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

// Config describes the agent that serves the routes.
type Config struct {
	Routes []Route
	// Missing are the patterns that answer 501, unless Routes has the same path.
	Missing []string

	Region string
	// ACLs says whether the agent's own configuration turns ACLs on.
	ACLs bool
	// TokenTTL is how long a client trusts a resolved token while no server answers.
	TokenTTL time.Duration
	// ResponseHeaders are added to every response to a user.
	ResponseHeaders map[string]string
	Logger          hclog.Logger

	// Server is nil on a client-only agent.
	Server *Server
	// Client is nil on a server-only agent.
	Client Client
	// Uplink is set on a client-only agent.
	Uplink *rpc.Uplink
}

// Server is what the framework needs of the agent's server.
type Server struct {
	Store   *state.Store
	Router  *rpc.Router
	Cluster Cluster
	Grants  Grants
	ACLs    ACLSwitch
	// CatchUp waits, for a short time, until Store has all that the leader has committed.
	CatchUp func(context.Context) bool
	// TakeoverWait, if set, says what a server that was upstream's waits for, or is empty.
	TakeoverWait func() string
	// FindPeer looks a server up by name or ID, and says whether it is this one.
	FindPeer func(name string) (address string, self, found bool)
}

// Cluster says how current a server's state is.
type Cluster interface {
	LeaderAddress() string
	SinceLastContact() time.Duration
	// ConfirmLeadership asks a quorum whether this server still leads, unless one has said so within
	// maxAge. The context ends with its term.
	ConfirmLeadership(ctx context.Context, maxAge time.Duration) (term context.Context, err error)
}

// Grants resolves secrets from a server's state.
type Grants interface {
	Grant(secret string) (*model.Grant, error)
	// AwaitGrant waits until the grant differs from the one that the request knows.
	AwaitGrant(context.Context, *model.GrantRequest) (*model.Grant, error)
}

// Client is what the framework needs of the agent's client.
type Client interface {
	NodeID() string
	// NamespaceOf fails with model.NotFound for an allocation of another node.
	NamespaceOf(allocID string) (string, error)
	ServersHaveACLs() bool
	// ResolveToken is Grants.AwaitGrant, asked of the leader.
	ResolveToken(context.Context, *model.GrantRequest) (*model.Grant, error)
}

type handler struct {
	Config
	router   router
	resolver *resolver
}

// New returns the handler for the HTTP port, and for the requests that other
// agents forward over the RPC port.
func New(config Config) http.Handler {
	return &handler{Config: config, router: newRouter(config.Routes, config.Missing), resolver: newResolver(&config)}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	r := &Request{Raw: raw, Writer: w, Caller: unrestricted, handler: h}
	start := time.Now()
	defer h.recoverPanic(r)
	if h.needsACLs(raw) {
		defer attachGuard(r, h.resolver).release()
	} else {
		defer h.endWhenACLsComeOn(r)()
	}
	// Only the agent that the user called adds these, so that they appear once.
	if !rpc.FromPeer(raw) {
		for name, value := range h.ResponseHeaders {
			w.Header().Set(name, value)
		}
	}

	err := h.explainDenial(r, h.serve(r))
	if err != nil {
		sendError(r, err)
	}
	// Logged without checking the level, since a monitor may want more than the agent's own log.
	fields := []any{"method", raw.Method, "path", raw.URL.EscapedPath(), "duration", time.Since(start)}
	if err != nil {
		fields = append(fields, "code", statusOf(err), "error", err)
	}
	h.Logger.Debug("request complete", fields...)
}

func (h *handler) serve(r *Request) (err error) {
	if r.route, r.PathValues, err = h.router.find(r.Raw); err != nil {
		return err
	}
	r.ResultPermission = r.route.Permission
	if err := cmp.Or(r.parseQuery(), checkStatedLength(r)); err != nil {
		return err
	}
	return h.dispatch(r)
}

// answer runs the route on this agent, and sends its result.
func answer(r *Request) error {
	value, err := runRoute(r)
	if err != nil || value == nil {
		return err
	}
	return sendJSON(r, value)
}

// runRoute is the only caller of a route's handler, so none runs unauthorized.
func runRoute(r *Request) (value any, err error) {
	if err = r.guard.authorize(r); err == nil {
		value, err = r.route.Handle(r)
	}
	if r.socket != nil {
		r.socket.end(err)
		return nil, nil
	}
	if r.streaming {
		err = cmp.Or(r.guard.revocation(), err)
	}
	return value, err
}

func (h *handler) recoverPanic(r *Request) {
	cause := recover()
	if cause == nil {
		return
	}
	if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
		panic(cause)
	}
	h.Logger.Error("a request panicked", "method", r.Raw.Method, "path", r.Raw.URL.EscapedPath(), "panic", cause, "stack", string(debug.Stack()))
	sendError(r, fmt.Errorf("internal error: %v", cause))
}
