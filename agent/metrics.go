package agent

import "github.com/drover/drover/agent/telemetry"

// prepareMetrics comes before the server, so that its first election is counted.
func (a *agent) prepareMetrics() {
	if t := &a.config.Telemetry; a.config.Server.Enabled && telemetry.Wanted(t) {
		telemetry.RecordLibraries(t.InMemoryInterval)
	}
}

func (a *agent) startMetrics() *telemetry.Collector {
	collector := &telemetry.Collector{Config: a.config, Server: a.server, Client: a.client, Logger: a.logger.Named("telemetry")}
	collector.Push(a.ctx)
	return collector
}
