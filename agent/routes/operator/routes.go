// Package operator serves garbage collection, the scheduler's and autopilot's settings, raft
// peers and snapshots.
package operator

import (
	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/nomad/admin"
	"github.com/drover/drover/nomad/auth"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/consensus/election"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Admin   *admin.Service
	Auth    *auth.Service
	Replica *consensus.Replica
	// Takeover is nil unless the server was upstream's.
	Takeover *election.Election
	Logger   hclog.Logger
}

// Routes returns the package's rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Put("system/gc", httpapi.Leader, perm.Management, d.collectGarbage),
		httpapi.Put("system/reconcile/summaries", httpapi.Leader, perm.Management, reconcileSummaries),
		httpapi.Get("operator/scheduler/configuration", httpapi.LeaderOrStale, perm.OperatorRead, httpapi.Blocking(getSchedulerConfig)),
		httpapi.Put("operator/scheduler/configuration?cas", httpapi.Leader, perm.OperatorWrite, httpapi.WithBody(d.setSchedulerConfig)),
		httpapi.Get("operator/raft/configuration", httpapi.LeaderOrStale, perm.Management, d.getRaftConfiguration),
		httpapi.Delete("operator/raft/peer?id", httpapi.Leader, perm.Management, d.removeRaftPeer),
		httpapi.Put("operator/raft/approve?name&key", httpapi.Leader, perm.Management, d.approveServer),
		httpapi.Put("operator/raft/transfer-leadership?id&address", httpapi.Leader, perm.Management, d.transferLeadership),
		httpapi.Get("operator/autopilot/configuration", httpapi.LeaderOrStale, perm.OperatorRead, httpapi.Blocking(getAutopilotConfig)),
		httpapi.Put("operator/autopilot/configuration?cas", httpapi.Leader, perm.OperatorWrite, httpapi.WithBody(d.setAutopilotConfig)),
		httpapi.Get("operator/autopilot/health", httpapi.Leader, perm.OperatorRead, d.getAutopilotHealth),
		httpapi.Get("operator/snapshot", httpapi.LeaderOrStale, httpapi.ScopeOperator.Allows("snapshot-save"), d.saveSnapshot),
		httpapi.Put("operator/snapshot", httpapi.Leader, perm.Management, d.restoreSnapshot),
	}
}
