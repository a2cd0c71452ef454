// Package services serves service discovery, and the results of health checks.
package services

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/client"
	"github.com/drover/drover/nomad/nodes"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Nodes  *nodes.Service
	Client *client.Client
}

// Routes returns the package's rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("services", httpapi.LeaderOrStale, perm.ReadServices, httpapi.Blocking(listServices)),
		httpapi.Get("service/:name?choose", httpapi.LeaderOrStale, perm.ReadServices, httpapi.Blocking(getService)),
		httpapi.Delete("service/:name/*id", httpapi.Leader, perm.SubmitOr("delete-service-registration"), d.deleteService),
		httpapi.Get("job/*id/services", httpapi.LeaderOrStale, perm.ReadJob, httpapi.Blocking(listJobServices)),
		httpapi.Get("allocation/:id/services", httpapi.LeaderOrStale, perm.ReadJob.Of(perm.AllocNamespace), httpapi.Blocking(listAllocServices)),
		httpapi.Get("allocation/:id/checks", httpapi.AllocNode, perm.ReadJob, d.getAllocChecks),
		httpapi.Get("client/allocation/:id/checks", httpapi.AllocNode, perm.ReadJob, d.getAllocChecks),
	}
}
