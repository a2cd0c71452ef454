package e2e

import (
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func fetch(t *testing.T, a *harness.Agent, path string) (status int, body string) {
	t.Helper()
	response, err := http.Get(a.URL() + path)
	must.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must.NoError(t, err)
	return response.StatusCode, string(text)
}

type scraped map[string]*dto.MetricFamily

func scrape(t *testing.T, a *harness.Agent) scraped {
	_, text := fetch(t, a, "/v1/metrics?format=prometheus")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	must.NoError(t, err)
	return families
}

// shape is a family's name, its type and the names of its labels.
func (s scraped) shape(family string) string {
	names := map[string]bool{}
	for _, metric := range s[family].GetMetric() {
		for _, pair := range metric.Label {
			names[pair.GetName()] = true
		}
	}
	return strings.Join(append([]string{family, strings.ToLower(s[family].GetType().String())}, slices.Sorted(maps.Keys(names))...), " ")
}

// sum adds up the series of a family that have a label with this value, or with "" all.
func (s scraped) sum(family, value string) (sum float64) {
	for _, metric := range s[family].GetMetric() {
		if value == "" || slices.ContainsFunc(metric.Label, func(pair *dto.LabelPair) bool { return pair.GetValue() == value }) {
			sum += metric.Gauge.GetValue() + metric.Counter.GetValue()
		}
	}
	return sum
}

const awkwardMeta = "a \"quoted\\\" line\nand another"

// startMeasured runs a task, one that cannot be placed, one that completes and one that fails after a restart.
func startMeasured(t *testing.T, binary string) *harness.Cluster {
	c := harness.Start(t, harness.Layout{Dev: true, Binary: binary, Config: `telemetry { collection_interval = "100ms" }`})
	c.Submit(`job "web" {
		meta { team = "a \"quoted\\\" line\nand another" }
		group "up" {
			task "t" {
				` + harness.ShellTask("exec sleep 3600") + `
			}
		}
		group "big" {
			task "t" {
				driver = "raw_exec"
				config { command = "/bin/true" }
				resources { memory = 9999999 }
			}
		}
	}`)
	c.Submit(`job "once" {
		type = "batch"
		meta { team = "other" }
		parameterized {}
		reschedule { attempts = 0 }
		group "good" {
			task "t" {
				` + harness.ShellTask("exit 0") + `
			}
		}
		group "bad" {
			restart {
				attempts = 1
				delay    = "10ms"
				mode     = "fail"
			}
			task "t" {
				` + harness.ShellTask("exit 1") + `
			}
		}
	}`)
	c.MustRun("job", "dispatch", "-detach", "once")
	return c
}

// awaitValues holds on upstream too.
func awaitValues(t *testing.T, c *harness.Cluster) (last scraped) {
	wanted := []struct {
		family, label string
		value         float64
	}{
		{"nomad_client_allocs_running", "bad", 2}, {"nomad_client_allocs_restart", "bad", 1}, {"nomad_client_allocs_complete", "good", 1},
		{"nomad_client_allocs_memory_allocated", awkwardMeta, 300 << 20}, {"nomad_client_allocs_cpu_allocated", "up", 100},
		{"nomad_client_allocated_memory", "ready", 300}, {"nomad_client_allocations_running", "ready", 1},
		{"nomad_client_allocations_terminal", "ready", 2}, {"nomad_client_tasks_dead", "ready", 2},
		{"nomad_nomad_job_summary_running", "web", 1}, {"nomad_nomad_job_summary_queued", "big", 1}, {"nomad_nomad_job_summary_failed", "once", 1},
		{"nomad_nomad_job_status_running", "", 2}, {"nomad_nomad_job_status_dead", "", 1},
		{"nomad_nomad_blocked_evals_total_blocked", "", 1}, {"nomad_nomad_blocked_evals_job_memory", "web", 9999999},
		{"nomad_nomad_blocked_evals_memory", "dc1", 9999999}, {"nomad_nomad_heartbeat_active", "", 1}, {"nomad_nomad_autopilot_healthy", "", 1},
	}
	c.Within(time.Minute, func() bool {
		last = scrape(t, c.Server())
		for _, want := range wanted {
			if last.sum(want.family, want.label) != want.value {
				return false
			}
		}
		// Upstream publishes these some time after it starts.
		return last["nomad_runtime_gc_pause_ns"] != nil && last["nomad_raft_lastIndex"] != nil && last["nomad_raft_appliedIndex"] != nil
	})
	for _, want := range wanted {
		test.Eq(t, want.value, last.sum(want.family, want.label), test.Sprint(want.family))
	}
	return last
}

func TestMetricsHaveUpstreamsNames(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/metrics.txt")
	must.NoError(t, err)
	recorded := regexp.MustCompile(`(?m)^(-?)((nomad_\w+) .*)$`).FindAllStringSubmatch(string(text), -1)
	must.Greater(t, 70, len(recorded))
	compare := func(t *testing.T, got scraped, upstream bool) {
		for _, row := range recorded {
			switch lacking, shape, family := row[1] != "", row[2], row[3]; {
			case lacking && !upstream:
				test.MapNotContainsKey(t, got, family)
			case got[family] == nil && strings.Contains(family, "_host_disk_"):
				// A container may have no disk that is mounted from a device.
			default:
				// Upstream may catch a short task with a measurement. Drover measures only what runs now.
				if strings.Contains(family, "_allocs_cpu_") || strings.Contains(family, "_allocs_memory_") {
					ofChildren := strings.NewReplacer(" dispatch_id", "", " parent_id", "")
					test.Eq(t, ofChildren.Replace(shape), ofChildren.Replace(got.shape(family)))
				} else {
					test.Eq(t, shape, got.shape(family))
				}
			}
		}
	}
	t.Run("upstream", func(t *testing.T) {
		t.Parallel()
		compare(t, awaitValues(t, startMeasured(t, harness.Upstream(t))), true)
	})
	t.Run("drover", func(t *testing.T) {
		t.Parallel()
		c := startMeasured(t, "")
		got := awaitValues(t, c)
		compare(t, got, false)
		must.Eq(t, 1, got.sum("nomad_client_allocs_failed", ""))
		must.Positive(t, got.sum("nomad_client_allocs_memory_rss", "up"))
		must.Positive(t, got.sum("process_resident_memory_bytes", ""))

		summary, _, err := c.API().Operator().MetricsSummary(nil)
		must.NoError(t, err)
		must.True(t, slices.ContainsFunc(summary.Gauges, func(g api.GaugeValue) bool {
			return g.Name == "nomad.client.allocs.cpu.allocated" && g.Value == 100 && g.DisplayLabels["team"] == awkwardMeta
		}))
		must.StrContains(t, c.MustRun("operator", "metrics", "-format=prometheus").Stdout, "# TYPE nomad_client_uptime gauge\n")
		must.StrContains(t, c.MustRun("operator", "metrics", "-pretty").Stdout, `"Name": "nomad.client.uptime"`)
		must.StrContains(t, c.MustRun("operator", "metrics", "-t", "{{range .Gauges}}{{.Name}} {{end}}").Stdout, " nomad.client.uptime ")
	})
}
