package everyday

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const (
	deploying  = api.DeploymentStatusRunning
	deployed   = api.DeploymentStatusSuccessful
	undeployed = api.DeploymentStatusFailed

	// quickDeadlines leave a healthy task time to start on a loaded machine.
	quickDeadlines = "healthy_deadline = \"7s\"\nprogress_deadline = \"8s\""
)

func TestRollingUpdateKeepsToMaxParallel(t *testing.T) {
	t.Parallel()
	const healthyAfter = 500 * time.Millisecond
	c := harness.Dev(t)
	webVersion("old", 4).deploy(c)
	c.AwaitEvents(4, "old", harness.Started)

	result := c.Run("job", "run", webVersion("new", 4, "max_parallel = 2", `min_healthy_time = "500ms"`).file(c))
	mustExit(t, result, 0, "Deployment completed successfully")
	awaitProbes(c, map[string]int{"new": 4})

	// Each stop after the first two needs one more new allocation to have proved itself.
	stops := c.Journal().Find("old", harness.Signalled)
	must.Len(t, 4, stops)
	var proved []time.Time
	for _, started := range c.Journal().Find("new", harness.Started) {
		proved = append(proved, c.TaskState(started.Alloc, "main").StartedAt.Add(healthyAfter))
	}
	for i, stop := range stops {
		healthy := 0
		for _, at := range proved {
			if !at.After(stop.Time) {
				healthy++
			}
		}
		must.LessEq(t, 2, i+1-healthy, must.Sprintf("allocations in flight at %s", stop))
	}
	must.Eq(t, "true true ", c.MustRun("job", "history", "-t", "{{range .}}{{.Stable}} {{end}}", "web").Stdout[:10])
}

func TestCanaryWaitsForPromotion(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	webVersion("old", 3).deploy(c)
	webVersion("new", 3, "canary = 1", "max_parallel = 2").submit(c)
	d := awaitDeployment(c, 1, deploying, 1)
	awaitProbes(c, map[string]int{"old": 3, "new": 1})
	canary := c.AwaitEvent("new", harness.Started)
	mustExit(t, c.Run("deployment", "status", d.ID[:8]), 0, "requires manual promotion", "Canaries")
	must.SliceEmpty(t, c.Journal().Find("old", harness.Signalled))

	mustExit(t, c.Run("job", "promote", "web"), 0, "Deployment completed successfully")
	awaitProbes(c, map[string]int{"new": 3})
	must.True(t, canary.Alive())
	mustExit(t, c.Run("deployment", "promote", d.ID), 1, "can't promote terminal deployment")
	mustExit(t, c.Run("job", "deployments", "web"), 0, d.ID[:8]+"  web     1            successful")
}

func TestUnprovenCanaryCannotBePromoted(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	webVersion("old", 1).deploy(c)
	webVersion("new", 1, "canary = 1", `min_healthy_time = "4m"`).submit(c)
	awaitProbes(c, map[string]int{"old": 1, "new": 1})
	d := awaitDeployment(c, 1, deploying, 0)
	mustExit(t, c.Run("deployment", "promote", d.ID), 1, `Task group "g" has 0/1 healthy allocations`)

	// Without auto_revert the job stays at this version, and only the canary goes.
	mustExit(t, c.Run("deployment", "fail", d.ID), 1, "Deployment marked as failed")
	awaitProbes(c, map[string]int{"old": 1})
	must.Eq(t, 1, timesStarted(c, "old"))
	mustExit(t, c.Run("deployment", "status", "-monitor", d.ID), 0, "failed")
}

func TestAutoPromote(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	webVersion("old", 2).deploy(c)
	webVersion("new", 2, "canary = 1", "auto_promote = true").deploy(c)
	must.True(t, awaitDeployment(c, 1, deployed, 2).TaskGroups["g"].Promoted)
	awaitProbes(c, map[string]int{"new": 2})
	must.Eq(t, 2, timesStarted(c, "new"))
}

func TestBlueGreen(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	webVersion("blue", 2).deploy(c)
	webVersion("green", 2, "canary = 2").submit(c)
	d := awaitDeployment(c, 1, deploying, 2)
	awaitProbes(c, map[string]int{"blue": 2, "green": 2})

	c.MustRun("deployment", "promote", "-group", "g", d.ID)
	awaitProbes(c, map[string]int{"green": 2})
	must.Eq(t, 2, timesStarted(c, "green"))
	awaitDeployment(c, 1, deployed, 2)
}

func TestFailingUpdateReverts(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	webVersion("good", 2).deploy(c)
	// Without a progress deadline, the first unhealthy allocation fails the deployment.
	bad := webVersion("bad", 2, "auto_revert = true", `progress_deadline = "0s"`, `min_healthy_time = "1m"`).crashing()
	mustExit(t, c.Run("job", "run", bad.file(c)), 1, "Failed due to unhealthy allocations - rolling back to job version 0")
	awaitDeployment(c, 2, deployed, 2)
	awaitProbes(c, map[string]int{"good": 2})
	must.Eq(t, 1, timesStarted(c, "bad"))
	must.Len(t, 1, c.Journal().Find("good", harness.Signalled))
}

func TestProgressDeadline(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	webVersion("good", 2).deploy(c)
	bad := webVersion("bad", 2, quickDeadlines, `min_healthy_time = "6s"`).crashing()
	result := c.Run("job", "run", bad.file(c))
	mustExit(t, result, 1, "Failed due to progress deadline")
	must.Greater(t, 8*time.Second, result.Duration())
	awaitProbes(c, map[string]int{"good": 1})
}

func TestDeploymentWaitsForCapacityPastItsDeadline(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	job := webVersion("web", 1, quickDeadlines)
	job.group = "constraint {\nattribute = \"${meta.rack}\"\nvalue = \"a\"\n}"
	job.submit(c)
	d := awaitDeployment(c, 0, deploying, 0)
	must.False(t, c.Within(9*time.Second, func() bool {
		now, _, err := c.API().Deployments().Info(d.ID, nil)
		return err != nil || now.Status != deploying
	}))

	c.MustRun("node", "meta", "apply", "rack=a")
	awaitDeployment(c, 0, deployed, 1)
}

func TestPauseAndResume(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	webVersion("old", 2).deploy(c)
	webVersion("new", 2, `health_check = "manual"`).submit(c)
	first := c.AwaitEvent("new", harness.Started)
	d := awaitDeployment(c, 1, deploying, 0)
	pass := func(started harness.Event) {
		_, _, err := c.API().Deployments().SetAllocHealth(d.ID, []string{started.Alloc}, nil, nil)
		must.NoError(t, err)
	}

	mustExit(t, c.Run("deployment", "pause", d.ID), 0, "paused")
	pass(first)
	awaitDeployment(c, 1, api.DeploymentStatusPaused, 1)
	evalID, _, err := c.API().Jobs().ForceEvaluate("web", nil)
	must.NoError(t, err)
	c.Await("the evaluation", func() bool {
		eval, _, err := c.API().Evaluations().Info(evalID, nil)
		return err == nil && eval.Status != api.EvalStatusPending
	})
	allocs, _, err := c.API().Deployments().Allocations(d.ID, nil)
	must.NoError(t, err)
	must.Len(t, 1, allocs)

	mustExit(t, c.Run("deployment", "resume", "-detach", d.ID), 0, "resumed", "Evaluation ID: ")
	pass(c.AwaitEvents(2, "new", harness.Started)[1])
	awaitDeployment(c, 1, deployed, 2)
	mustExit(t, c.Run("deployment", "pause", d.ID), 1, "can't pause terminal deployment")
}

func TestFailingADeploymentByHandReverts(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	webVersion("old", 2).deploy(c)
	webVersion("new", 2, "auto_revert = true", `health_check = "manual"`).submit(c)
	awaitProbes(c, map[string]int{"old": 1, "new": 1})
	d := awaitDeployment(c, 1, deploying, 0)

	mustExit(t, c.Run("deployment", "fail", d.ID), 0, "Auto-reverted to job version 0.", "Deployment completed successfully")
	awaitProbes(c, map[string]int{"old": 2})
	must.Eq(t, "Deployment marked as failed - rolling back to job version 0", awaitDeployment(c, 1, undeployed, 0).StatusDescription)
}

func TestNewerVersionCancelsADeployment(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	webVersion("old", 1).deploy(c)
	following := c.Spawn("job", "run", webVersion("first", 1, "canary = 1").file(c))
	awaitDeployment(c, 1, deploying, 1)
	webVersion("second", 1).deploy(c)
	mustExit(t, following.Wait(), 1, "Cancelled due to newer version of job")
	awaitProbes(c, map[string]int{"second": 1})
}
