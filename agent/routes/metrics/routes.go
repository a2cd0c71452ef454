// Package metrics serves an agent's metrics.
package metrics

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/agent/telemetry"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Metrics *telemetry.Collector
	// Prometheus allows ?format=prometheus, and shows every label to anyone.
	Prometheus bool
}

// Routes returns the package's rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		// As upstream, metrics need no token: scrapers are set up without one.
		httpapi.Get("metrics?format", httpapi.ThisAgent, perm.Anyone, d.getMetrics),
	}
}
