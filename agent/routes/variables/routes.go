// Package variables serves variables and their locks.
package variables

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/nomad/variables"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Variables *variables.Service
}

// Routes returns the package's rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("vars", httpapi.LeaderOrStale, perm.PerResult, httpapi.Blocking(listVariables)),
		httpapi.Get("var/*path", httpapi.LeaderOrStale, httpapi.ScopeVariables.Allows(perm.CapRead), httpapi.Blocking(d.getVariable)),
		httpapi.Put("var/*path?cas&lock-acquire&lock-release&lock-renew", httpapi.Leader, httpapi.ScopeVariables.Allows(perm.CapWrite), httpapi.WithBody(d.putVariable)),
		httpapi.Delete("var/*path?cas", httpapi.Leader, httpapi.ScopeVariables.Allows(perm.CapDestroy), d.deleteVariable),
	}
}
