// Package httpapi serves the /v1 routes, on the HTTP port and for requests that
// other agents pass on over the RPC port.
package httpapi

import (
	"net/http"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client"
	"github.com/drover/drover/command/agent/config"
	"github.com/drover/drover/nomad"
	"github.com/drover/drover/nomad/rpc"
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
}

// New returns the handler of every route.
func New(Config) http.Handler { return http.NotFoundHandler() }
