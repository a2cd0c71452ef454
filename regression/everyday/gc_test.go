package everyday

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func hasAllocDir(a *harness.Agent, started harness.Event) bool {
	_, err := os.Stat(filepath.Join(a.DataDir(), "alloc", started.Alloc))
	return err == nil
}

// finishBatch runs a batch job to its end, and returns its start.
func finishBatch(c *harness.Cluster, name string) harness.Event {
	c.Open("open")
	c.Submit(probeJob{Probe: harness.Probe{Name: name, Gate: "open"}, kind: api.JobTypeBatch}.text(c))
	c.AwaitAllocs(1, name, api.AllocClientStatusComplete)
	return c.AwaitEvent(name, harness.Started)
}

func TestSystemGCTakesOnlyWhatHasEnded(t *testing.T) {
	t.Parallel()
	c := harness.Durable(t)
	web := probeJob{Probe: probeNamed("web")}.start(c, 1)[0]
	report := finishBatch(c, "report")
	must.True(t, hasAllocDir(c.Server(), report))

	c.Await("the job to be collected", func() bool {
		c.MustRun("system", "gc")
		return c.Run("job", "status", "report").Code == 1
	})
	c.Await("its directory to go", func() bool { return !hasAllocDir(c.Server(), report) })
	allocs, _, err := c.API().Allocations().List(nil)
	must.NoError(t, err)
	must.Len(t, 1, allocs)
	must.True(t, web.Alive() && hasAllocDir(c.Server(), web))

	c.MustRun("system", "reconcile", "summaries")
	summary, _, err := c.API().Jobs().Summary("web", nil)
	must.NoError(t, err)
	must.Eq(t, api.TaskGroupSummary{Running: 1}, summary.Summary["g"])
}

func TestClientGCLeavesTheServersRecord(t *testing.T) {
	t.Parallel()
	c := harness.Durable(t)
	web := probeJob{Probe: probeNamed("web")}.start(c, 1)[0]
	report := finishBatch(c, "report")
	c.Await("the directory to go", func() bool {
		// The api module's own call fails on upstream's empty answer.
		answer, err := c.API().Raw().Response("/v1/client/gc", nil)
		must.NoError(t, err)
		must.NoError(t, answer.Close())
		return !hasAllocDir(c.Server(), report)
	})
	must.True(t, web.Alive() && hasAllocDir(c.Server(), web))
	must.Eq(t, api.AllocClientStatusComplete, readAllocation(t, c, report.Alloc).ClientStatus)
}

func TestServersCollectOnATimer(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Dev: true, Config: "server {\njob_gc_interval = \"200ms\"\njob_gc_threshold = \"1ms\"\n" +
		"eval_gc_threshold = \"1ms\"\nbatch_eval_gc_threshold = \"1ms\"\n}"})
	probeJob{Probe: harness.Probe{Name: "report", Gate: "done"}, kind: api.JobTypeBatch}.start(c, 1)
	c.Open("done")
	c.Await("the job to be collected", func() bool {
		jobs, _, err := c.API().Jobs().List(nil)
		return err == nil && len(jobs) == 0
	})
	allocs, _, err := c.API().Allocations().List(nil)
	must.NoError(t, err)
	must.SliceEmpty(t, allocs)
	evals, _, err := c.API().Evaluations().List(nil)
	must.NoError(t, err)
	must.SliceEmpty(t, evals)
	must.Len(t, 1, c.Journal().Find("report", harness.Started))
}

func TestSystemGCForgetsADownNode(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ServerConfig: shortHeartbeats})
	client := c.Clients()[0]
	client.Pause()
	client.AwaitNode(api.NodeStatusDown)
	c.Await("the node to be collected", func() bool {
		c.MustRun("system", "gc")
		return c.MustRun("node", "status").Stdout == "No nodes registered\n"
	})
	client.Resume()
	probeJob{Probe: probeNamed("web")}.start(c, 1)
}

func TestEvalDeleteNeedsPausedScheduling(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	mustRefuse(t, c.Run("eval", "delete", "-yes", "-filter", `JobID == "a"`), "Eval broker is not paused")
	_, _, err := c.API().Operator().SchedulerSetConfiguration(&api.SchedulerConfiguration{SchedulerAlgorithm: "binpack", PauseEvalBroker: true}, nil)
	must.NoError(t, err)
	for _, name := range []string{"a", "b"} {
		c.Submit(probeJob{Probe: probeNamed(name)}.text(c))
	}
	byFilter := c.Server().Invoke(harness.Invocation{Args: []string{"eval", "delete", "-filter", `JobID == "a"`}, Stdin: "y\n"}).Wait()
	must.StrContains(t, byFilter.Stdout, "Successfully deleted 1 evaluation\n")
	left, _, err := c.API().Evaluations().List(nil)
	must.NoError(t, err)
	must.Len(t, 1, left)
	must.Eq(t, "b", left[0].JobID)
	must.StrContains(t, c.MustRun("eval", "delete", left[0].ID).Stdout, "Successfully deleted 1 evaluation")
	must.Eq(t, "No evals found\n", c.MustRun("eval", "list").Stdout)
}
