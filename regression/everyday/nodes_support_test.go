package everyday

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// probeJob is a job of one group, whose task is a probe with the job's name.
type probeJob struct {
	harness.Probe
	kind       string // service by default
	job, group string // more HCL for each
}

func (j probeJob) text(c *harness.Cluster) string {
	kind := cmp.Or(j.kind, api.JobTypeService)
	if kind == api.JobTypeService {
		j.job += "\nupdate { max_parallel = 0 }"
	}
	return fmt.Sprintf("job %q {\ntype = %q\n%s\ngroup \"g\" {\n%s\ntask \"main\" {\nkill_timeout = \"30s\"\n%s}\n}\n}\n",
		j.Name, kind, j.job, j.group, c.Probe(j.Probe))
}

// start runs the job until the servers see that many allocations running, and returns their starts.
func (j probeJob) start(c *harness.Cluster, copies int) harness.Journal {
	c.Submit(j.text(c))
	started := c.AwaitEvents(copies, j.Name, harness.Started)
	c.AwaitAllocs(copies, j.Name, api.AllocClientStatusRunning)
	return started
}

func probeNamed(name string) harness.Probe { return harness.Probe{Name: name} }

// onDrover guards what Drover deliberately does otherwise than upstream.
func onDrover(c *harness.Cluster) bool {
	return strings.Contains(c.MustRun("version").Stdout, "Drover")
}

func readyNodeID(a *harness.Agent) string { return a.AwaitNode(api.NodeStatusReady).ID }

func readNode(t *testing.T, c *harness.Cluster, id string) *api.Node {
	t.Helper()
	node, _, err := c.API().Nodes().Info(id, nil)
	must.NoError(t, err)
	return node
}

func readAllocation(t *testing.T, c *harness.Cluster, id string) *api.Allocation {
	t.Helper()
	alloc, _, err := c.API().Allocations().Info(id, nil)
	must.NoError(t, err)
	return alloc
}

// awaitUnplaced waits until the scheduler has tried the job and found no node for it.
func awaitUnplaced(c *harness.Cluster, job string) {
	c.Await(job+" to be blocked", func() bool {
		evals, _, _ := c.API().Jobs().Evaluations(job, nil)
		for _, eval := range evals {
			if eval.Status == api.EvalStatusBlocked {
				return true
			}
		}
		return false
	})
}

func awaitGone(c *harness.Cluster, started harness.Event) {
	c.Await(started.Probe+" on "+started.Node+" to end", func() bool { return !started.Alive() })
}

func mustRefuse(t *testing.T, result harness.Result, says string) {
	t.Helper()
	must.Eq(t, 1, result.Code, must.Sprint(result))
	must.StrContains(t, result.Stderr, says)
}
