// Package debug serves an agent's profiles, and the description of its host.
package debug

import (
	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/client"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Agent *config.Config
	// Client is nil on a server-only agent.
	Client *client.Client
}

// Routes returns the package's rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("agent/pprof/:profile?seconds&debug&gc&node_id&server_id", httpapi.ThisAgent, perm.AgentWrite, d.forDebugging(getAgentProfile)),
		httpapi.Get("agent/host?node_id&server_id", httpapi.ThisAgent, perm.AgentRead, d.forDebugging(d.getAgentHost)),
		httpapi.Get("/debug/pprof/*profile?seconds&debug&gc", httpapi.ThisAgent, perm.AgentWrite, d.getGoProfile),
	}
}
