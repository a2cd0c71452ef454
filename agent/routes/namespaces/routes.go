// Package namespaces serves namespaces.
package namespaces

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/nomad/admin"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Admin *admin.Service
}

// Routes returns the package's rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("namespaces", httpapi.LeaderOrStale, perm.PerResult, httpapi.Blocking(listNamespaces)),
		httpapi.Put("namespace", httpapi.Leader, perm.Management, httpapi.WithBody(d.putNamespace)),
		httpapi.Get("namespace/:name", httpapi.LeaderOrStale, perm.PerResult, httpapi.Blocking(getNamespace)),
		httpapi.Put("namespace/:name", httpapi.Leader, perm.Management, httpapi.WithBody(d.putNamespace)),
		httpapi.Delete("namespace/:name", httpapi.Leader, perm.Management, d.deleteNamespace),
	}
}
