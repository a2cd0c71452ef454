package agent

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/acl"
	"github.com/drover/drover/agent/routes/agents"
	"github.com/drover/drover/agent/routes/debug"
	"github.com/drover/drover/agent/routes/events"
	"github.com/drover/drover/agent/routes/jobs"
	"github.com/drover/drover/agent/routes/keyring"
	"github.com/drover/drover/agent/routes/metrics"
	"github.com/drover/drover/agent/routes/namespaces"
	"github.com/drover/drover/agent/routes/nodes"
	"github.com/drover/drover/agent/routes/operator"
	"github.com/drover/drover/agent/routes/search"
	"github.com/drover/drover/agent/routes/services"
	"github.com/drover/drover/agent/routes/tasks"
	"github.com/drover/drover/agent/routes/variables"
	"github.com/drover/drover/agent/routes/volumes"
	"github.com/drover/drover/agent/telemetry"
	"github.com/drover/drover/client"
	"github.com/drover/drover/nomad"
	"github.com/drover/drover/rpc"
)

// Parts are the running parts of an agent, which the HTTP API serves.
type Parts struct {
	Config *config.Config
	Logger hclog.Logger
	// Server is nil on a client-only agent.
	Server *nomad.Server
	// Client is nil on a server-only agent.
	Client *client.Client
	// Uplink is set on a client-only agent.
	Uplink *rpc.Uplink
	// Metrics may be nil, unless something else shares it.
	Metrics *telemetry.Collector
}

// Routes is the route table. Each route needs a line in routes.txt, from which
// "make docs" writes docs/reference/routes.md.
func Routes(p Parts) []httpapi.Route {
	// Without a server the services are nil, and their routes are forwarded.
	s, c := cmp.Or(p.Server, new(nomad.Server)), p.Config
	collector := cmp.Or(p.Metrics, &telemetry.Collector{Config: c, Server: p.Server, Client: p.Client, Logger: p.Logger})
	var (
		agentDeps    = agents.Deps{Agent: c, Replica: s.Replica(), Client: p.Client, Uplink: p.Uplink, Logger: p.Logger}
		taskDeps     = tasks.Deps{Client: p.Client, DisableRemoteExec: c.Client.DisableRemoteExec}
		operatorDeps = operator.Deps{Admin: s.Admin, Auth: s.Auth, Replica: s.Replica(), Takeover: s.Takeover(), Logger: p.Logger}
		keyringDeps  = keyring.Deps{Keyring: s.Keyring}
		volumeDeps   = volumes.Deps{Volumes: s.Volumes}
	)
	return slices.Concat(
		jobs.Routes(jobs.Deps{Jobs: s.Jobs}),
		nodes.Routes(nodes.Deps{Nodes: s.Nodes, Admin: s.Admin}),
		namespaces.Routes(namespaces.Deps{Admin: s.Admin}),
		tasks.Routes(taskDeps),
		events.Routes(events.Deps{Broker: s.Events()}),
		search.Routes(),
		agents.Routes(agentDeps),
		operator.Routes(operatorDeps),
		acl.Routes(acl.Deps{Auth: s.Auth}),
		debug.Routes(debug.Deps{Agent: c, Client: p.Client}),
		tasks.ExecRoutes(taskDeps),
		tasks.FileRoutes(taskDeps),
		agents.GossipKeyRoutes(agentDeps),
		volumes.HostRoutes(volumeDeps),
		jobs.StatusRoutes(),
		metrics.Routes(metrics.Deps{Metrics: collector, Prometheus: c.Telemetry.Prometheus}),
		nodes.UsageRoutes(),
		keyring.Routes(keyringDeps),
		services.Routes(services.Deps{Nodes: s.Nodes, Client: p.Client}),
		tasks.StatsRoutes(taskDeps),
		variables.Routes(variables.Deps{Variables: s.Variables}),
		volumes.Routes(volumeDeps),
		keyring.WellKnownRoutes(keyringDeps),
		operator.TakeoverRoutes(operatorDeps),
	)
}

// missingRoutes are upstream's other routes, which answer 501. A row of Routes
// takes precedence over the same path here.
var missingRoutes = []string{
	"acl/auth-methods", "acl/auth-method", "acl/auth-method/*name", "acl/binding-rules", "acl/binding-rule", "acl/binding-rule/:id",
	"acl/login", "acl/oidc/*rest", "acl/identity/*rest",
	"deployment/unblock/:id",
	"volumes/*rest", "volume/*rest",
	"client/identity", "client/identity/renew", "client/allocation/:id/pause",
	"agent/monitor/export", "agent/reload",
	"agent/keyring/*rest", "agent/schedulers", "agent/schedulers/config",
	"operator/license", "operator/utilization", "operator/upgrade-check/*rest",
	"quotas", "quota", "quota/*rest", "quota-usages", "sentinel/*rest",
	"recommendations", "recommendations/apply", "recommendation", "recommendation/:id",
}

// NewAPI returns the handler of every route.
func NewAPI(p Parts) http.Handler {
	c := p.Config
	settings := httpapi.Config{
		Routes: Routes(p), Missing: missingRoutes, Uplink: p.Uplink, Logger: p.Logger,
		Region: c.Region, ACLs: c.ACL.Enabled, TokenTTL: c.ACL.TokenTTL, ResponseHeaders: c.HTTPAPIResponseHeaders,
	}
	// A nil pointer must not end up in the interface.
	if p.Client != nil {
		settings.Client = p.Client
	}
	if s := p.Server; s != nil {
		settings.Server = &httpapi.Server{
			Store: s.Store(), Router: s.Router(), Cluster: s.Replica(), Grants: s.Auth, ACLs: s.ACLs, CatchUp: s.Core.CatchUp,
			TakeoverWait: s.TakeoverWait,
			FindPeer: func(name string) (address string, self, found bool) {
				member, found := s.Replica().Member(name)
				if !found {
					return "", false, false
				}
				return member.Address(), member.ID() == s.Replica().ID(), true
			},
		}
	}
	return httpapi.New(settings)
}
