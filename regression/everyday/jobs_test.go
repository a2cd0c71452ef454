package everyday

import (
	"regexp"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestPlan(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	first := webVersion("old", 2).file(c)
	mustExit(t, c.Run("job", "plan", first), 1, `+ Task Group: "g" (2 create)`, "(forces create)", "-check-index 0 ")
	mustExit(t, c.Run("job", "status", "web"), 1, "No job(s)")
	c.MustRun("job", "run", "-check-index", "0", first)
	mustExit(t, c.Run("plan", first), 0, `Task Group: "g" (2 ignore)`, "All tasks successfully allocated")

	inPlace := webVersion("old", 2, "max_parallel = 2")
	mustExit(t, c.Run("job", "plan", inPlace.file(c)), 0, "(2 in-place update)", `MaxParallel:      "1" => "2"`)
	mustExit(t, c.Run("job", "plan", webVersion("old", 1).file(c)), 1, `Count: "2" => "1" (forces destroy)`, "1 destroy")
	mustExit(t, c.Run("job", "plan", webVersion("new", 2, "canary = 1").file(c)), 1, "(1 canary, 2 ignore)")
	huge := webVersion("old", 2)
	huge.task = "resources { memory = 99999999 }"
	mustExit(t, c.Run("job", "plan", huge.file(c)), 1, "WARNING: Failed to place all allocations", `Dimension "memory" exhausted`)
	mustExit(t, c.Run("job", "plan", webVersion("old", -1).file(c)), 255, "Error during plan")
	mustExit(t, c.Run("job", "plan", "missing.hcl"), 255)
	if onDrover(c) {
		mustExit(t, c.Run("job", "plan", c.JobFile(harness.OneTask("web", "batch", "", harness.ShellTask("true")))), 255, "cannot update job from type")
	}

	second := webVersion("new", 2).file(c)
	plan := c.Run("job", "plan", second)
	mustExit(t, plan, 1, "(1 create/destroy update, 1 ignore)", `+/- Task: "main" (forces create/destroy update)`)
	must.Zero(t, timesStarted(c, "new"))
	index := regexp.MustCompile(`-check-index (\d+)`).FindStringSubmatch(plan.Stdout)[1]
	c.MustRun("job", "run", "-detach", "-check-index", index, second)
	mustExit(t, c.Run("job", "run", "-check-index", index, first), 1, "conflicting job modify index", "Job not updated")
}

func TestHistoryTagsAndRevert(t *testing.T) {
	t.Parallel()
	const tag = "known good"
	c := harness.Dev(t)
	webVersion("zero", 1).deploy(c)
	mustExit(t, c.Run("job", "tag", "apply", "-name", tag, "-description", "it works", "web"), 0, "Job version 0 tagged")
	webVersion("one", 1).deploy(c)
	webVersion("one", 2).deploy(c)
	mustExit(t, c.Run("job", "tag", "apply", "-name", tag, "web"), 1, "already exists on a different version")

	mustExit(t, c.Run("job", "history", "web"), 0, "Version     = 2\nStable      = true", "Tag Description = it works")
	step := c.MustRun("job", "history", "-p", "-version", "2", "web").Stdout
	must.StrContains(t, step, `+/- Count: "1" => "2"`)
	must.StrNotContains(t, step, "Config")
	mustExit(t, c.Run("job", "history", "-p", "-version", "2", "-diff-tag", tag, "web"), 0, `Count: "1" => "2"`, "+/- Config {")
	mustExit(t, c.Run("job", "history", "-p", "-version", "0", "-diff-version", "2", "web"), 0, `Count: "2" => "1"`)
	mustExit(t, c.Run("job", "history", "-p", "-diff-version", "9", "web"), 1, "version 9 not found")

	mustExit(t, c.Run("job", "revert", "web", "2"), 1, "can't revert to current version")
	c.MustRun("job", "revert", "web", tag)
	awaitProbes(c, map[string]int{"zero": 1})
	c.MustRun("job", "revert", "web", "1")
	awaitProbes(c, map[string]int{"one": 1})
	mustExit(t, c.Run("job", "history", "-t", "{{range .}}{{.Version}}{{end}}", "web"), 0, "43210")

	c.MustRun("job", "tag", "unset", "-name", tag, "web")
	mustExit(t, c.Run("job", "revert", "web", tag), 1, "not found")
}

func TestScale(t *testing.T) {
	t.Parallel()
	const bounds = "scaling {\nmin = 1\nmax = 3\n}"
	c := harness.Dev(t)
	job := webVersion("web", 1)
	job.group = bounds
	job.deploy(c)
	mustExit(t, c.Run("scaling", "policy", "list"), 0, "true     horizontal  Namespace:default,Job:web,Group:g")
	policy := c.MustRun("scaling", "policy", "list", "-job", "web", "-t", "{{range .}}{{.ID}}{{end}}").Stdout[:8]
	mustExit(t, c.Run("scaling", "policy", "info", policy), 0, "Min     = 1\nMax     = 3")

	c.MustRun("job", "scale", "web", "3")
	awaitProbes(c, map[string]int{"web": 3})
	mustExit(t, c.Run("job", "scale", "web", "4"), 1, "greater than scaling policy maximum: 4 > 3")
	mustExit(t, c.Run("job", "scale", "web", "0"), 1, "less than scaling policy minimum: 0 < 1")
	mustExit(t, c.Run("job", "scale", "-check-index", "1", "web", "2"), 1, "conflicting job modify index")
	c.MustRun("job", "scale", "web", "g", "2")
	awaitProbes(c, map[string]int{"web": 2})
	must.Eq(t, 3, timesStarted(c, "web"))
	must.RegexMatch(t, regexp.MustCompile(`g +2 +3 .*\ng +3 +1 `), c.MustRun("job", "scaling-events", "web").Stdout)

	next := webVersion("next", 2, "canary = 1")
	next.group = bounds
	next.submit(c)
	awaitDeployment(c, 3, deploying, 1)
	mustExit(t, c.Run("job", "scale", "web", "3"), 1, "job scaling blocked due to active deployment")
	mustExit(t, c.Run("job", "restart", "-yes", "web"), 1, `is "running"`)
}

func TestJobRestartInBatches(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	job := webVersion("web", 3)
	job.group = "task \"helper\" {\n" + c.Probe(probeNamed("helper")) + "}"
	job.deploy(c)
	awaitProbes(c, map[string]int{"web": 3, "helper": 3})

	mustExit(t, c.Run("job", "restart", "-on-error=fail", "-task", "main", "-batch-size", "50%", "-batch-wait", "300ms", "web"), 0,
		"1st batch of 2", "2nd batch of 1", "Job restarted successfully!")
	c.AwaitEvents(6, "web", harness.Started)
	stops := c.Journal().Find("web", harness.Signalled)
	must.Len(t, 3, stops)
	must.Greater(t, 300*time.Millisecond, stops[2].Time.Sub(stops[1].Time))
	must.Eq(t, 3, timesStarted(c, "helper"))

	c.AwaitAllocs(3, "web", api.AllocClientStatusRunning)
	c.MustRun("job", "restart", "-yes", "-all-tasks", "-group", "g", "-batch-size", "3", "web")
	c.AwaitEvents(6, "helper", harness.Started)
	c.AwaitEvents(9, "web", harness.Started)
	allocs, _, err := c.API().Jobs().Allocations("web", true, nil)
	must.NoError(t, err)
	must.Len(t, 3, allocs)
}

func TestJobRestartWithReschedule(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	for _, job := range []probeJob{
		{Probe: harness.Probe{Name: "service", Port: "p"}, group: "network {\nport \"p\" { static = 19871 }\n}"},
		{Probe: probeNamed("system"), kind: api.JobTypeSystem, job: "update { max_parallel = 0 }"},
	} {
		old := job.start(c, 1)[0]
		mustExit(t, c.Run("job", "restart", "-on-error=fail", "-reschedule", job.Name), 0, "replaced by", `is "running"`)
		must.NotEq(t, old.Alloc, c.AwaitEvents(2, job.Name, harness.Started)[1].Alloc)
		awaitGone(c, old)
	}
}

func TestJobRestartStopsAtAnAllocationWithNowhereToGo(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	probeJob{Probe: probeNamed("web"), group: "count = 2"}.start(c, 2)
	c.MustRun("node", "eligibility", "-disable", "-self")
	mustExit(t, c.Run("job", "restart", "-on-error=fail", "-reschedule", "web"), 1, "No nodes were eligible for evaluation")
	awaitProbes(c, map[string]int{"web": 1})
}

func TestForcedReschedule(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(probeJob{
		Probe: harness.Probe{Name: "once", RunFor: 1, ExitCode: 1}, kind: api.JobTypeBatch,
		group: "restart { attempts = 0 }\nreschedule { delay = \"1h\" }",
	}.text(c))
	c.AwaitAllocs(1, "once", api.AllocClientStatusFailed)
	c.MustRun("job", "eval", "once")
	must.Eq(t, 1, timesStarted(c, "once"))
	c.MustRun("job", "eval", "-force-reschedule", "once")
	c.AwaitEvents(2, "once", harness.Started)
}
