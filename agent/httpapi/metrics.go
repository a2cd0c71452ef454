package httpapi

import (
	"net/http"

	"github.com/drover/drover/agent/telemetry"
)

// As upstream, metrics need no token: scrapers are set up without one.
var _ = addRoutes([]route{{get, "metrics?format", thisAgent, anyone, getMetrics}})

var scrapes = newGate(2, 62)

func getMetrics(r *request) (any, error) {
	format := r.param("format")
	switch {
	case format != "" && format != "json" && format != "prometheus":
		return nil, badRequest("Invalid format %q: expected json or prometheus", format)
	case format == "prometheus" && !r.Agent.Telemetry.Prometheus:
		return nil, statusErrorf(http.StatusUnsupportedMediaType, "Prometheus is not enabled")
	}
	answer, err := scrapes.pass(r.ctx().Done(), func() (any, error) {
		if format == "prometheus" {
			return r.Metrics.Read().Prometheus(), nil
		}
		return r.Metrics.Read().Summary(), nil
	})
	// Sending stays outside the gate, so that a slow reader holds up nobody else.
	if text, isText := answer.([]byte); isText {
		r.send(http.StatusOK, telemetry.PrometheusType, text)
		return nil, nil
	}
	return answer, err
}
