// Package httpapi serves the /v1 routes, on the HTTP port and for requests that
// other agents pass on over the RPC port.
//
// Every route is a row of the table in routes.go. A handler returns the value
// to encode or an error; reading wraps one that answers from the state.
package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/agent/telemetry"
	"github.com/drover/drover/client"
	"github.com/drover/drover/nomad"
	"github.com/drover/drover/rpc"
)

// Config is the agent that the routes belong to.
type Config struct {
	// Server is nil on a client-only agent.
	Server *nomad.Server
	// Client is nil on a server-only agent.
	Client *client.Client
	// Uplink is set on a client-only agent.
	Uplink *rpc.Uplink
	Agent  *config.Config
	Logger hclog.Logger
	// Metrics may be nil, unless something else shares it.
	Metrics *telemetry.Collector
}

type service struct {
	Config
	router router
	grants *grants
}

// New returns the handler of every route.
func New(config Config) http.Handler {
	if config.Metrics == nil {
		config.Metrics = &telemetry.Collector{Config: config.Agent, Server: config.Server, Client: config.Client, Logger: config.Logger}
	}
	return &service{Config: config, router: newRouter(routes, missingRoutes), grants: newGrants(&config)}
}

func (s *service) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	r := &request{Config: &s.Config, grants: s.grants, raw: raw, w: w}
	start := time.Now()
	defer r.recoverPanic()
	defer r.postGuard()()
	// The agent that the user called adds these, so that they appear once.
	if !rpc.FromPeer(raw) {
		for name, value := range s.Agent.HTTPAPIResponseHeaders {
			w.Header().Set(name, value)
		}
	}

	err := s.serve(r)
	if err != nil {
		r.fail(err)
	}
	// A monitor may want this line, whatever the agent's own level is.
	fields := []any{"method", raw.Method, "path", raw.URL.EscapedPath(), "duration", time.Since(start)}
	if err != nil {
		fields = append(fields, "code", statusOf(err), "error", err)
	}
	s.Logger.Debug("request complete", fields...)
}

func (s *service) serve(r *request) (err error) {
	if r.route, r.path, err = s.router.find(r.raw); err != nil {
		return err
	}
	r.shows = r.route.permission
	if err := cmp.Or(r.parseQuery(), r.checkStatedLength()); err != nil {
		return err
	}
	return r.route.where.serve(r)
}

func (r *request) recoverPanic() {
	cause := recover()
	if cause == nil {
		return
	}
	if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
		panic(cause)
	}
	r.Logger.Error("a request panicked", "method", r.raw.Method, "path", r.raw.URL.EscapedPath(), "panic", cause, "stack", string(debug.Stack()))
	r.fail(fmt.Errorf("internal error: %v", cause))
}
