package metrics

import (
	"net/http"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/telemetry"
)

// scrapes limits how many requests read the metrics at once.
var scrapes = httpapi.NewLimiter(2, 62)

func (d Deps) getMetrics(r *httpapi.Request) (any, error) {
	format := r.Param("format")
	switch {
	case format != "" && format != "json" && format != "prometheus":
		return nil, httpapi.BadRequest("Invalid format %q: expected json or prometheus", format)
	case format == "prometheus" && !d.Prometheus:
		return nil, httpapi.StatusErrorf(http.StatusUnsupportedMediaType, "Prometheus is not enabled")
	}
	answer, err := scrapes.Do(r.Context().Done(), func() (any, error) {
		if format == "prometheus" {
			return d.Metrics.Read().Prometheus(), nil
		}
		return d.Metrics.Read().Summary(), nil
	})
	// Sending stays outside the limiter, so that a slow reader holds up nobody else.
	if text, isText := answer.([]byte); isText {
		r.Send(http.StatusOK, telemetry.PrometheusType, text)
		return nil, nil
	}
	return answer, err
}
