// Package agents serves an agent's health, configuration and log, and the membership of
// its cluster.
package agents

import (
	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/client"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/rpc"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Agent *config.Config
	// Replica is nil on a client-only agent.
	Replica *consensus.Replica
	// Client is nil on a server-only agent.
	Client *client.Client
	// Uplink is set on a client-only agent.
	Uplink *rpc.Uplink
	Logger hclog.Logger
}

// Routes returns the package's main rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("regions", httpapi.AnyServer, perm.Anyone, d.listRegions),
		httpapi.Get("status/leader", httpapi.LeaderOrStale, perm.Anyone, d.getLeader),
		httpapi.Get("status/peers", httpapi.LeaderOrStale, perm.Anyone, d.listPeers),
		httpapi.Get("agent/self", httpapi.ThisAgent, perm.AgentRead, d.getSelf),
		httpapi.Get("agent/health?type", httpapi.ThisAgent, perm.Anyone, d.getHealth),
		httpapi.Get("agent/members", httpapi.AnyServer, perm.NodeRead, d.listMembers),
		httpapi.Get("agent/servers", httpapi.ThisAgent, perm.AgentRead, d.listKnownServers),
		httpapi.Put("agent/servers?address", httpapi.ThisAgent, perm.AgentWrite, d.setKnownServers),
		httpapi.Put("agent/join?address", httpapi.ThisAgent, perm.AgentWrite, d.joinServers),
		httpapi.Put("agent/force-leave?node&prune", httpapi.ThisAgent, perm.AgentWrite, d.forceLeave),
		httpapi.Get("agent/monitor?log_level&log_json&log_include_location&node_id&server_id&plain", httpapi.ThisAgent, perm.AgentRead, d.monitorAgent),
	}
}

// GossipKeyRoutes serves the keys that encrypt gossip. The list holds the keys themselves,
// so it needs the same permission as a change.
func GossipKeyRoutes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("agent/keyring/list", httpapi.ThisAgent, perm.AgentWrite, d.listGossipKeys),
		httpapi.Put("agent/keyring/install", httpapi.ThisAgent, perm.AgentWrite, d.changeGossipKeys(consensus.GossipKeys.Install)),
		httpapi.Put("agent/keyring/use", httpapi.ThisAgent, perm.AgentWrite, d.changeGossipKeys(consensus.GossipKeys.Use)),
		httpapi.Put("agent/keyring/remove", httpapi.ThisAgent, perm.AgentWrite, d.changeGossipKeys(consensus.GossipKeys.Remove)),
	}
}
