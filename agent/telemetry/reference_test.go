package telemetry

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client"
	"github.com/drover/drover/client/usage"
	"github.com/drover/drover/internal/refdoc"
	"github.com/drover/drover/internal/refdoc/doctest"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/statetest"
)

func TestReferencePage(t *testing.T) {
	r, facts := readingOfEverything(t), refdoc.Facts{}
	sets := strings.NewReplacer(
		"`node_id`, `datacenter`, `node_class`, `node_pool`, `node_status`, `node_scheduling_eligibility`", "node",
		"`job`, `task_group`, `alloc_id`, `task`, `namespace`", "task")
	for _, s := range slices.Concat(r.series, r.process) {
		var names []string
		for _, l := range s.labels {
			names = append(names, "`"+l.name+"`")
		}
		// A metric has labels where a key has a default.
		facts[s.name] = refdoc.Fact{Type: string(s.kind), Default: cmp.Or(sets.Replace(strings.Join(names, ", ")), refdoc.None)}
	}
	page := doctest.Describe(t, "reference.txt", facts).Markdown([]string{"Metric", "Type", "Labels", "Meaning"},
		func(e *refdoc.Entry) []string { return []string{e.Type, e.Default, e.Text} })
	doctest.Generated(t, "metrics.md", "agent/telemetry/reference.txt", page)
}

// readingOfEverything has each metric that an agent can have.
func readingOfEverything(t *testing.T) *Reading {
	r, w := reading(noon), statetest.New(t)
	r.config.Prometheus = true
	r.addRuntime()

	job := w.Register(statetest.Spec("web", api.JobTypeService, 1))
	r.addJobs(w.View())
	r.addQueue(nil)
	r.addBlocked([]*model.Evaluation{{FailedTGAllocs: map[string]*api.AllocationMetric{"web": {NodesAvailable: map[string]int{"dc1": 1}}}}})
	for _, name := range gaugesOfAddServer(t) {
		addGauge(r, name, 0, nil)
	}

	var alloc client.AllocMetrics
	alloc.Alloc = w.NewAlloc(job, "node")
	alloc.Alloc.Job = job
	task := alloc.Alloc.TaskGroup().Tasks[0].Name
	alloc.Alloc.Resources.Tasks = map[string]model.TaskResources{task: {MemoryMaxMB: 1}}
	memory := &api.MemoryStats{Measured: []string{"RSS", "Cache", "Swap", "Usage", "Max Usage"}}
	alloc.Used = map[string]usage.TaskReading{
		task: {TaskResourceUsage: api.TaskResourceUsage{ResourceUsage: &api.ResourceUsage{CpuStats: new(api.CpuStats), MemoryStats: memory}}},
	}
	host := &usage.Host{HostStats: api.HostStats{Memory: new(api.HostMemoryStats), DiskStats: []*api.HostDiskStats{{}}}, CPU: []usage.Core{{}}}
	r.addClient(&client.MetricsSnapshot{Host: host, Allocs: []client.AllocMetrics{alloc}})
	return r
}

// gaugesOfAddServer reads the names from that method's code, since calling it would take a server that leads.
func gaugesOfAddServer(t *testing.T) (names []string) {
	code, err := os.ReadFile("server.go")
	must.NoError(t, err)
	method := regexp.MustCompile(`(?s)\) addServer\(.*?\n}\n`).FindString(string(code))
	for _, match := range regexp.MustCompile(`"(\w+\.[\w.]+)"`).FindAllStringSubmatch(method, -1) {
		names = append(names, match[1])
	}
	return names
}
