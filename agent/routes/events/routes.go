// Package events serves the event stream.
package events

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/nomad/events"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	// Broker is nil if the event stream is turned off.
	Broker *events.Broker
}

// Routes returns the package's rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("event/stream?topic", httpapi.AnyServer, perm.PerResult, d.streamEvents),
	}
}
