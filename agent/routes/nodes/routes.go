// Package nodes serves nodes and node pools.
package nodes

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/nomad/admin"
	"github.com/drover/drover/nomad/nodes"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Nodes *nodes.Service
	Admin *admin.Service
}

// Routes returns the package's main rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("nodes?resources&os", httpapi.LeaderOrStale, perm.NodeRead, httpapi.Blocking(listNodes)),
		httpapi.Get("node/:id", httpapi.LeaderOrStale, perm.NodeRead, httpapi.Blocking(getNode)),
		httpapi.Get("node/:id/allocations", httpapi.LeaderOrStale, perm.NodeRead, httpapi.Blocking(listNodeAllocs)),
		httpapi.Put("node/:id/drain", httpapi.Leader, perm.NodeWrite, httpapi.WithBody(d.drainNode)),
		httpapi.Put("node/:id/eligibility", httpapi.Leader, perm.NodeWrite, httpapi.WithBody(d.setNodeEligibility)),
		httpapi.Put("node/:id/evaluate", httpapi.Leader, perm.NodeWrite, d.evaluateNode),
		httpapi.Put("node/:id/purge", httpapi.Leader, perm.NodeWrite, d.purgeNode),

		httpapi.Get("node/pools", httpapi.LeaderOrStale, perm.PerResult, httpapi.Blocking(listPools)),
		httpapi.Put("node/pools", httpapi.Leader, perm.PoolWrite, httpapi.WithBody(d.putPool)),
		httpapi.Get("node/pool/:name", httpapi.LeaderOrStale, perm.PoolRead, httpapi.Blocking(getPool)),
		httpapi.Put("node/pool/:name", httpapi.Leader, perm.PoolWrite, httpapi.WithBody(d.putPool)),
		httpapi.Delete("node/pool/:name", httpapi.Leader, httpapi.ScopeNodePool.Allows(perm.CapDelete), d.deletePool),
		httpapi.Get("node/pool/:name/jobs?meta", httpapi.LeaderOrStale, perm.PoolRead, httpapi.Blocking(listPoolJobs)),
		httpapi.Get("node/pool/:name/nodes?resources&os", httpapi.LeaderOrStale, perm.PoolRead.And(perm.NodeRead), httpapi.Blocking(listPoolNodes)),
	}
}

// UsageRoutes serves the resources in use on each node.
func UsageRoutes() []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("nodes/usage", httpapi.LeaderOrStale, perm.NodeRead, listNodeUsage),
	}
}
