package routes_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"

	"github.com/drover/drover/agent"
)

func TestMetricsNameOnlyTheJobsThatTheCallerMayRead(t *testing.T) {
	t.Parallel()
	root := startGuarded(t)
	root.ok("PUT", "namespace", `{"Name": "vault-team"}`)
	root.run("shop", "", "count = 0")
	root.run("payroll", `namespace = "vault-team"`, "count = 0")
	reader := root.token("reader", `namespace "default" { policy = "read" }`).SecretID

	// A dev agent has prometheus_metrics on.
	test.StrContains(t, root.as("").ok("GET", "metrics?format=prometheus", ""), "payroll")
	test.StrContains(t, root.as("").ok("GET", "metrics", ""), "payroll")

	settings := devConfig(t, aclsOn)
	settings.Telemetry.Prometheus = false
	e := serve(t, agent.NewAPI(agent.Parts{Server: root.server, Config: settings, Logger: hclog.NewNullLogger()}))
	const unknown = "11111111-2222-3333-4444-555555555555"
	for secret, want := range map[string][]string{"": {""}, unknown: {""}, reader: {"", "shop"}, root.secret: {"payroll", "shop"}} {
		var jobs []string
		for _, gauge := range get[api.MetricsSummary](e.as(secret), "metrics").Gauges {
			if gauge.Name == "nomad.nomad.job_summary.running" {
				jobs = append(jobs, gauge.DisplayLabels["job"])
			}
		}
		test.SliceContainsAll(t, want, jobs)
		test.Eq(t, secret == root.secret, strings.Contains(e.as(secret).ok("GET", "metrics", ""), "vault-team"))
	}
}
