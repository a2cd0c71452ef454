package telemetry

import (
	"testing"

	"github.com/shoenig/test/must"
)

func TestHiddenSeriesAreAddedUp(t *testing.T) {
	r := reading(noon)
	r.host = "h"
	addGauge(r, "plain", 1, labels{{"node_id", "n"}})
	for i, namespace := range []string{"listed", "open", "shut", "shut2"} {
		job := labels{{"job", "j"}, {"namespace", namespace}}
		addGauge(r, "summary", 1<<i, job)
		s := series{name: "starts", kind: counter, value: float64(int(1) << i), labels: job.with("task", "t").with("owner", "me")}
		s.recent.add(float64(i + 1))
		r.add(s)
	}
	r.finish()
	whole := string(r.Prometheus())

	seen := r.VisibleTo(Visibility{
		Jobs:  func(namespace string) bool { return namespace == "listed" || namespace == "open" },
		Tasks: func(namespace string) bool { return namespace == "open" },
	})
	must.Eq(t, `# TYPE nomad_plain gauge
nomad_plain{node_id="n",host="h"} 1
# TYPE nomad_starts counter
nomad_starts{host="h"} 13
nomad_starts{job="j",namespace="open",task="t",owner="me",host="h"} 2
# TYPE nomad_summary gauge
nomad_summary{job="j",namespace="listed",host="h"} 1
nomad_summary{job="j",namespace="open",host="h"} 2
nomad_summary{host="h"} 12
`, string(seen.Prometheus()))
	sum := seen.Summary().Counters[0]
	must.Eq(t, map[string]string{"host": "h"}, sum.Labels)
	must.Eq(t, []float64{3, 8, 1, 4}, []float64{float64(sum.Count), sum.Sum, sum.Min, sum.Max})

	// Other callers share the reading.
	must.Eq(t, whole, string(r.Prometheus()))
}
