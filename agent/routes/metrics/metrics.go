package metrics

import (
	"net/http"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/agent/telemetry"
)

// scrapes limits how many requests read the metrics at once.
var scrapes = httpapi.NewLimiter(2, 62)

var seeJobs = httpapi.ScopeNamespace.Allows(perm.CapListJobs, perm.CapReadJob)

func (d Deps) getMetrics(r *httpapi.Request) (any, error) {
	format := r.Param("format")
	switch {
	case format != "" && format != "json" && format != "prometheus":
		return nil, httpapi.BadRequest("Invalid format %q: expected json or prometheus", format)
	case format == "prometheus" && !d.Prometheus:
		return nil, httpapi.StatusErrorf(http.StatusUnsupportedMediaType, "Prometheus is not enabled")
	}
	visible := d.restriction(r)
	answer, err := scrapes.Do(r.Context().Done(), func() (any, error) {
		reading := d.Metrics.Read()
		if visible != nil {
			reading = reading.VisibleTo(*visible)
		}
		if format == "prometheus" {
			return reading.Prometheus(), nil
		}
		return reading.Summary(), nil
	})
	// Sending stays outside the limiter, so that a slow reader holds up nobody else.
	if text, isText := answer.([]byte); isText {
		r.Send(http.StatusOK, telemetry.PrometheusType, text)
		return nil, nil
	}
	return answer, err
}

// restriction is nil if the caller gets every label. Turning on prometheus_metrics
// publishes them all, since scrapers are set up without a token.
func (d Deps) restriction(r *httpapi.Request) *telemetry.Visibility {
	if d.Prometheus || !r.EnforcesACLs() {
		return nil
	}
	caller := r.OptionalCaller()
	return &telemetry.Visibility{
		Jobs:  func(namespace string) bool { return caller.May(seeJobs, namespace) },
		Tasks: func(namespace string) bool { return caller.May(perm.ReadJob, namespace) },
	}
}
