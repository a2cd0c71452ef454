//go:build regression

package takeover

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const neverRescheduled = "reschedule {\nattempts = 0\nunlimited = false\n}\n"

// groupJob has one group, and no deployment unless that asks for one.
func groupJob(name, jobType string, parts ...string) string {
	group := strings.Join(parts, "\n")
	if jobType == "service" && !strings.Contains(group, "update {") {
		group += "\nupdate { max_parallel = 0 }"
	}
	return fmt.Sprintf("job %q {\ntype = %q\ngroup \"g\" {\n%s%s\n}\n}\n", name, jobType, neverRescheduled, group)
}

func taskBlock(name string, parts ...string) string {
	return fmt.Sprintf("task %q {\nresources { memory = 32 }\n%s\n}", name, strings.Join(parts, "\n"))
}

func lifecycleBlock(hook string, sidecar bool) string {
	return fmt.Sprintf("lifecycle {\nhook = %q\nsidecar = %t\n}", hook, sidecar)
}

func restartBlock(attempts int, delay string) string {
	return fmt.Sprintf("restart {\nattempts = %d\ndelay = %q\ninterval = \"5h\"\nmode = \"fail\"\n}", attempts, delay)
}

// probeTask is named like its probe, without the part up to a dash.
func (c *cluster) probeTask(p harness.Probe, parts ...string) string {
	_, name, _ := strings.Cut(p.Name, "-")
	return taskBlock(name, append(parts, c.Probe(p))...)
}

// awaitTaskEvent waits until the servers have heard of an event, and returns the task's state.
func (c *cluster) awaitTaskEvent(allocID, task, eventType string) (state *api.TaskState) {
	c.t.Helper()
	c.Await(fmt.Sprintf("the event %q of task %q", eventType, task), func() bool {
		alloc, _, err := c.API().Allocations().Info(allocID, nil)
		if err != nil || alloc.TaskStates[task] == nil {
			return false
		}
		state = alloc.TaskStates[task]
		return slices.ContainsFunc(state.Events, func(e *api.TaskEvent) bool { return e.Type == eventType })
	})
	return state
}

func (c *cluster) startsOf(probe string) int { return len(c.Journal().Find(probe, harness.Started)) }

func (c *cluster) awaitAdopted(agent *harness.Agent, times int) {
	c.t.Helper()
	c.Await("the end of the adoption on "+agent.Name, func() bool {
		return strings.Count(agent.Log(), "adopted all that upstream's client left") >= times
	})
}

// collectAll purges every job, and checks that nothing is left of any allocation.
func (c *cluster) collectAll(on *harness.Agent) {
	c.t.Helper()
	allocs, _, err := c.API().Allocations().List(nil)
	must.NoError(c.t, err)
	var ids []string
	for _, alloc := range allocs {
		ids = append(ids, alloc.ID)
		_, _, err := c.API().Jobs().Deregister(alloc.JobID, true, nil)
		must.NoError(c.t, err)
	}
	c.Await("an empty allocation directory", func() bool {
		must.NoError(c.t, c.API().System().GarbageCollect())
		left, err := os.ReadDir(filepath.Join(on.DataDir(), "alloc"))
		return err == nil && len(left) == 0
	})
	harness.AwaitNoTraces(c.t, ids...)
}

func environmentOf(t *testing.T, pid int) map[string]string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	must.NoError(t, err)
	env := map[string]string{}
	for pair := range strings.SplitSeq(strings.TrimSuffix(string(text), "\x00"), "\x00") {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

func TestAllocationsGoOnWhereUpstreamLeftThem(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Combined: 1, ClientConfig: "client {\nmeta {\nhidden = \"1\"\nkept = \"2\"\n}\n}"})
	agent := c.Server()
	inAlloc := func(id string, path ...string) string {
		return filepath.Join(agent.DataDir(), "alloc", id, filepath.Join(path...))
	}
	c.MustRun("node", "meta", "apply", "-unset", "hidden", "added=3")
	c.Submit(groupJob("order", "service", "network {\nport \"http\" {}\n}\nmeta { rack = \"r1\" }",
		c.probeTask(harness.Probe{Name: "order-pre", Gate: "open"}, lifecycleBlock("prestart", false)),
		c.probeTask(harness.Probe{Name: "order-main"}, "env { WHERE = \"${meta.added}/${NOMAD_PORT_http}\" }"),
		c.probeTask(harness.Probe{Name: "order-post", Gate: "open"}, lifecycleBlock("poststop", false))))
	c.Submit(groupJob("midway", "service",
		c.probeTask(harness.Probe{Name: "midway-pre", Gate: "midway"}, lifecycleBlock("prestart", false)),
		c.probeTask(harness.Probe{Name: "midway-main"})))
	c.Submit(groupJob("once", "service", restartBlock(1, "0s"), c.probeTask(harness.Probe{Name: "once-main"})))
	c.Submit(groupJob("later", "service", restartBlock(1, "1h"), c.probeTask(harness.Probe{Name: "later-main", Gate: "open", ExitCode: 3})))
	c.Submit(groupJob("done", "batch", c.probeTask(harness.Probe{Name: "done-main", Gate: "open", Greeting: "all done"})))
	c.Submit(groupJob("stopping", "service",
		c.probeTask(harness.Probe{Name: "stopping-main", Stubborn: true, Gate: "stopping"}, `kill_timeout = "30s"`),
		c.probeTask(harness.Probe{Name: "stopping-post", Gate: "open"}, lifecycleBlock("poststop", false))))
	c.Submit(groupJob("delayed", "service", c.probeTask(harness.Probe{Name: "delayed-main"}, "shutdown_delay = \"8s\"\nservice { provider = \"nomad\" }")))
	c.Open("open")

	order, midway, once := c.AwaitEvent("order-main", harness.Started), c.AwaitEvent("midway-pre", harness.Started), c.AwaitEvent("once-main", harness.Started)
	must.NoError(t, syscall.Kill(once.PID, syscall.SIGKILL))
	once = c.AwaitEvents(2, "once-main", harness.Started)[1]
	later, done := c.AwaitEvent("later-main", harness.Started), c.AwaitAllocs(1, "done", "complete")[0]
	stopping, delayed := c.AwaitEvent("stopping-main", harness.Started), c.AwaitEvent("delayed-main", harness.Started)
	c.awaitTaskEvent(later.Alloc, "main", api.TaskRestarting)
	c.awaitTaskEvent(stopping.Alloc, "main", api.TaskStarted)
	before, environment := c.awaitTaskEvent(order.Alloc, "main", api.TaskStarted), environmentOf(t, order.PID)

	c.takeover()
	c.MustRun("job", "stop", "-detach", "stopping")
	c.MustRun("job", "stop", "-detach", "delayed")
	c.AwaitEvent("stopping-main", harness.Signalled)
	c.awaitTaskEvent(delayed.Alloc, "main", api.TaskKilling)
	agent.Kill()
	c.swap(agent)
	c.Await("the adoption to begin", func() bool { return strings.Contains(agent.Log(), "adopting the allocations") })
	agent.Restart()
	c.awaitTakenOver()

	meta, err := c.API().Nodes().Meta().Read("", nil)
	must.NoError(t, err)
	test.Eq(t, map[string]*string{"hidden": nil, "added": new("3")}, meta.Dynamic)
	test.Eq(t, map[string]string{"kept": "2", "added": "3"}, meta.Meta)

	// A stop goes on, and sends no second signal.
	c.Open("stopping")
	c.AwaitAllocs(1, "stopping", "complete")
	test.Len(t, 1, c.Journal().Find("stopping-main", harness.Signalled))
	test.Eq(t, 1, c.startsOf("stopping-post"))

	test.Zero(t, c.startsOf("midway-main"))
	c.Open("midway")
	test.False(t, c.AwaitEvent("midway-main", harness.Started).Overlaps(midway))

	// Its one restart is used up.
	must.NoError(t, syscall.Kill(once.PID, syscall.SIGKILL))
	test.Eq(t, 1, c.AwaitAllocs(1, "once", "failed")[0].TaskStates["main"].Restarts)
	test.Eq(t, 2, c.startsOf("once-main"))

	test.Eq(t, "all done\n", c.MustRun("alloc", "logs", done.ID).Stdout)
	test.Eq(t, done.TaskStates, c.AwaitAllocs(1, "done", "complete")[0].TaskStates)
	test.FileExists(t, inAlloc(done.ID, "alloc/logs/main.stdout.0"))

	must.True(t, order.Alive())
	test.Eq(t, before, c.TaskState(order.Alloc, "main"))
	c.MustRun("alloc", "restart", order.Alloc)
	again := environmentOf(t, c.AwaitEvents(2, "order-main", harness.Started)[1].PID)
	// Releases of upstream differ in these among themselves.
	for _, name := range []string{"NOMAD_CPU_CORES", "NOMAD_PARENT_CGROUP", "NOMAD_UNIX_ADDR"} {
		delete(again, name)
		delete(environment, name)
	}
	test.Eq(t, environment, again)
	test.Eq(t, before.Events, c.awaitTaskEvent(order.Alloc, "main", api.TaskRestarting).Events[:len(before.Events)])
	c.MustRun("job", "stop", "order")
	test.Eq(t, 1, c.startsOf("order-pre"))
	test.Eq(t, 1, c.startsOf("order-post"))

	c.AwaitEvent("delayed-main", harness.Signalled)
	c.AwaitAllocs(1, "delayed", "complete")
	test.Eq(t, 1, c.startsOf("delayed-main"))
	test.Eq(t, 1, c.startsOf("later-main"))
	test.StrContains(t, c.MustRun("alloc", "status", later.Alloc).Stdout, "to restart at")
	c.collectAll(agent)
	test.SliceEmpty(t, c.helpers())
}

func TestDisksAndDeploymentsCarryOver(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Combined: 1, ClientConfig: busyboxChroot})
	agent := c.Server()
	inAlloc := func(id, path string) string { return filepath.Join(agent.DataDir(), "alloc", id, path) }
	var downloads atomic.Int32
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			downloads.Add(1)
		}
		fmt.Fprintln(w, "fetched")
	}))
	defer origin.Close()

	sticky := func(version int) string {
		script := fmt.Sprintf("echo %d >> /alloc/data/runs; echo %[1]d >> /local/runs; exec /bin/busybox sleep 1000", version)
		return groupJob("sticky", "service", "ephemeral_disk { sticky = true }", taskBlock("main", jailedTask(script), `kill_signal = "SIGKILL"`))
	}
	c.Submit(sticky(1))
	c.Submit(strings.Replace(groupJob("work", "batch",
		c.probeTask(harness.Probe{Name: "work-main", Gate: "work"}, `dispatch_payload { file = "input" }`,
			fmt.Sprintf("artifact {\nsource = \"%s/file\"\ndestination = \"secrets\"\n}", origin.URL)),
		c.probeTask(harness.Probe{Name: "work-post", Gate: "work"}, `dispatch_payload { file = "input" }`, lifecycleBlock("poststop", false)),
	), "group ", "parameterized { payload = \"required\" }\ngroup ", 1))
	c.MustRun("job", "dispatch", "-detach", "work", c.File("payload", "given"))
	c.Submit(groupJob("rolling", "service", "update { min_healthy_time = \"100ms\" }",
		c.probeTask(harness.Probe{Name: "rolling-pre", Gate: "rolling"}, lifecycleBlock("prestart", false)), c.probeTask(harness.Probe{Name: "rolling-main"})))
	c.Submit(groupJob("healthy", "service", "update { min_healthy_time = \"100ms\" }", c.probeTask(harness.Probe{Name: "healthy-main"})))
	deployed := func(job string) bool {
		deployment, _, err := c.API().Jobs().LatestDeployment(job, nil)
		return err == nil && deployment != nil && deployment.Status == api.DeploymentStatusSuccessful
	}
	c.Await("a deployment under upstream", func() bool { return deployed("healthy") })
	first, work, healthy := c.AwaitAllocs(1, "sticky", "running")[0], c.AwaitEvent("work-main", harness.Started), c.AwaitAllocs(1, "healthy", "running")[0]
	c.AwaitEvent("rolling-pre", harness.Started)
	must.NoError(t, os.WriteFile(inAlloc(work.Alloc, "main/local/input"), []byte("changed"), 0o644))

	// One update waits for its promotion. The other has replaced one allocation of three, and its second waits for a file.
	latch := t.TempDir()
	updated := func(job string, canaries, version int) string {
		return groupJob(job, "service", fmt.Sprintf("count = 3\nupdate {\nmin_healthy_time = \"100ms\"\ncanary = %d\n}", canaries),
			taskBlock("pre", lifecycleBlock("prestart", false), harness.ShellTask(fmt.Sprintf(
				"cd %s; [ %d = 1 ] || mkdir %s || until [ -e open ]; do sleep 0.1; done", latch, version, job))),
			c.probeTask(harness.Probe{Name: fmt.Sprint(job, version, "-main")}))
	}
	updates := map[string]int{"canary": 1, "half": 0}
	for job, canaries := range updates {
		c.Submit(updated(job, canaries, 1))
	}
	for job, canaries := range updates {
		c.Await("the first version of "+job, func() bool { return deployed(job) })
		c.Submit(updated(job, canaries, 2))
	}
	for job, canaries := range updates {
		c.Await("one healthy allocation of "+job, func() bool {
			d, _, err := c.API().Jobs().LatestDeployment(job, nil)
			return err == nil && d.JobVersion == 1 && d.TaskGroups["g"].HealthyAllocs == 1 && d.TaskGroups["g"].PlacedAllocs == 2-canaries
		})
	}

	c.takeOverAll()
	test.Len(t, 3, c.Journal().Find("canary1-main", harness.Started).Alive())
	c.MustRun("job", "promote", "-detach", "canary")
	must.NoError(t, os.WriteFile(filepath.Join(latch, "open"), nil, 0o644))
	for job := range updates {
		c.Await("the update of "+job, func() bool { return deployed(job) })
		c.AwaitAllocs(3, job, "complete")
		c.AwaitEvents(3, job+"2-main", harness.Started)
		test.Eq(t, []int{3, 3}, []int{c.startsOf(job + "1-main"), c.startsOf(job + "2-main")}, test.Sprint(job))
	}
	c.Open("rolling")
	c.Await("the deployment under way", func() bool { return deployed("rolling") })
	c.MustRun("alloc", "signal", "-s", "SIGHUP", healthy.ID)
	c.awaitTaskEvent(healthy.ID, "main", api.TaskSignaling)
	test.True(t, healthy.DeploymentStatus.Timestamp.Equal(c.AwaitAllocs(1, "healthy", "running")[0].DeploymentStatus.Timestamp))

	c.MustRun("alloc", "restart", work.Alloc, "main")
	c.AwaitEvents(2, "work-main", harness.Started)
	test.Eq(t, 1, downloads.Load())
	test.FileContains(t, inAlloc(work.Alloc, "main/local/input"), "changed")
	c.Open("work")
	c.AwaitEvent("work-post", harness.Started)
	test.FileContains(t, inAlloc(work.Alloc, "post/local/input"), "given")

	c.Submit(sticky(2))
	c.AwaitAllocs(1, "sticky", "complete")
	second := c.AwaitAllocs(1, "sticky", "running")[0]
	must.NotEq(t, first.ID, second.ID)
	for _, path := range []string{"alloc/data/runs", "main/local/runs"} {
		c.Await("both runs in "+path, func() bool {
			text, _ := os.ReadFile(inAlloc(second.ID, path))
			return string(text) == "1\n2\n"
		})
	}
	// Drover's own jail has a mount point there.
	copied, _ := os.ReadFile(inAlloc(second.ID, "main/bin/busybox"))
	test.Zero(t, len(copied))
	c.collectAll(agent)
	test.FileExists(t, "/bin/busybox")
}
