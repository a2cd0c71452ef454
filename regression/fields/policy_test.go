package fields

import (
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

var policyProofs = []proof{
	// The second allocation fails when the shortest interval that a job may have is over.
	{field: "ReschedulePolicy.Interval", group: noRestart + reschedule("attempts = 1", `interval = "«15s¦1h»"`, `delay = "15s"`, constant),
		script: "[ -s @DIR/out ] && sleep 15; " + fails, then: rescheduleNow, see: rescheduleDelays, want: "15s «15s¦never»"},
	{field: "ReschedulePolicy.Attempts", job: reschedule("attempts = «1¦0»", `delay = "1h"`), group: noRestart, script: fails, see: rescheduleDelays, want: "«1h0m0s¦never»"},
	{field: "ReschedulePolicy.Unlimited", group: noRestart + reschedule("attempts = 0", "unlimited = «true¦false»", `delay = "1h"`), script: fails, see: rescheduleDelays, want: "«1h0m0s¦never»"},
	{field: "ReschedulePolicy.Delay", group: noRestart + reschedule(`delay = "«1h¦2h»"`), script: fails, see: rescheduleDelays, want: "«1h¦2h»0m0s"},
	{field: "ReschedulePolicy.DelayFunction", group: noRestart + reschedule("attempts = 2", `delay = "1h"`, `max_delay = "5h"`, `delay_function = "«exponential¦constant»"`),
		script: fails, then: rescheduleNow, see: rescheduleDelays, want: "1h0m0s «2h¦1h»0m0s"},
	{field: "ReschedulePolicy.MaxDelay", group: noRestart + reschedule("attempts = 2", `delay = "1h"`, `max_delay = "«90m¦5h»"`, `delay_function = "exponential"`),
		script: fails, then: rescheduleNow, see: rescheduleDelays, want: "1h0m0s «1h30m¦2h0m»0s"},

	{field: "RestartPolicy.Interval", group: restart("attempts = 1", `delay = "1ms"`, `mode = "delay"`, `interval = "«5s¦1h»"`), script: fails, see: printed, want: "started started«( started)+¦»"},
	{field: "RestartPolicy.Attempts", group: noReschedule + restart("attempts = «2¦1»", `delay = "1ms"`), script: fails, see: both(printed, statuses), want: "started started «started ¦»failed"},
	{field: "RestartPolicy.Delay", group: noReschedule, task: restart("attempts = 1", `delay = "«1ms¦1h»"`), script: fails, see: printed, want: "started« started¦»"},
	{field: "RestartPolicy.Mode", group: noReschedule + restart("attempts = 1", `delay = "1ms"`, `«mode = "delay"¦»`), script: fails, see: both(printed, statuses), want: "started started «(pending|running)¦failed»"},

	{field: "UpdateStrategy.HealthCheck", kind: "service", group: failingCheck() + quickUpdate(`«health_check = "task_states"¦»`), see: deployment, want: "«successful¦running»"},
	{field: "UpdateStrategy.MinHealthyTime", kind: "service", job: block("update", `min_healthy_time = "«1ms¦4m»"`), see: deployment, want: "«successful¦running»"},
	{field: "UpdateStrategy.HealthyDeadline", kind: "service", group: failingCheck() + quickUpdate(`«healthy_deadline = "1s"¦»`), see: health, want: "«unhealthy¦undecided»"},
	{field: "UpdateStrategy.ProgressDeadline", kind: "service", group: quickUpdate(`health_check = "manual"`, `healthy_deadline = "2ms"`, `«progress_deadline = "1s"¦»`),
		task: `kill_timeout = "1s"`, see: deployment, want: "«failed¦running»"},
	{field: "UpdateStrategy.MaxParallel", kind: "service", group: "count = 2\n" + quickUpdate("«max_parallel = 2¦»"), then: steps(deployed, updateSlowly), see: versions, want: "«1 1¦0 1»"},
	{field: "UpdateStrategy.Canary", kind: "service", group: quickUpdate("«canary = 1¦»"), then: steps(deployed, update), see: versions, want: "«0 1¦1»"},
	{field: "UpdateStrategy.AutoPromote", kind: "service", group: quickUpdate("canary = 1", "«auto_promote = true¦»"), then: steps(deployed, update), see: versions, want: "«1¦0 1»"},
	{field: "UpdateStrategy.AutoRevert", kind: "service", group: quickUpdate("«auto_revert = true¦»"), then: steps(deployed, updateSlowly, await(versions, "1"), failDeployment), see: versions, want: "«2¦1»"},

	{field: "EphemeralDisk.Sticky", kind: "service", job: inDC1, group: block("ephemeral_disk", "«sticky = true¦»"), script: inherits, then: steps(started, update), see: printed, want: "started «inherited ¦»started"},
}

const constant = `delay_function = "constant"`

var (
	noRestart    = restart("attempts = 0")
	noReschedule = reschedule("attempts = 0", "unlimited = false")
	neverRetried = noRestart + noReschedule
	deployed     = await(deployment, api.DeploymentStatusSuccessful)

	// versions has the job versions of the allocations that are meant to run.
	versions = sorted(eachAlloc(func(a *api.AllocationListStub) string {
		if a.DesiredStatus != api.AllocDesiredStatusRun {
			return ""
		}
		return fmt.Sprint(a.JobVersion)
	}))
	health = eachAlloc(func(a *api.AllocationListStub) string {
		switch {
		case a.DeploymentStatus == nil || a.DeploymentStatus.Healthy == nil:
			return "undecided"
		case *a.DeploymentStatus.Healthy:
			return "healthy"
		}
		return "unhealthy"
	})
)

func restart(lines ...string) string    { return block("restart", lines...) }
func reschedule(lines ...string) string { return block("reschedule", lines...) }

func quickUpdate(lines ...string) string {
	return block("update", append(lines, `min_healthy_time = "1ms"`)...)
}

// rescheduleDelays says how long after each failure the replacement was due.
func rescheduleDelays(r *run) string {
	return eachAlloc(func(a *api.AllocationListStub) string {
		if a.ClientStatus != api.AllocClientStatusFailed {
			return a.ClientStatus
		}
		eval, _, err := r.API().Evaluations().Info(a.FollowupEvalID, nil)
		if err != nil {
			return "never"
		}
		return eval.WaitUntil.Sub(a.TaskStates["main"].FinishedAt).Round(5 * time.Second).String()
	})(r)
}

// rescheduleNow skips the first delay.
func rescheduleNow(r *run) {
	await(rescheduleDelays, "s")(r)
	_, _, err := r.API().Jobs().EvaluateWithOpts(r.id, api.EvalOptions{ForceReschedule: true}, nil)
	must.NoError(r.t, err)
}

func deployment(r *run) string {
	latest, _, _ := r.API().Jobs().LatestDeployment(r.id, nil)
	if latest == nil {
		return ""
	}
	return latest.Status
}

// updateSlowly submits a version whose allocations do not become healthy during the test.
func updateSlowly(r *run) {
	r.job.TaskGroups[0].Update.MinHealthyTime = new(4 * time.Minute)
	update(r)
}

func failDeployment(r *run) {
	latest, _, err := r.API().Jobs().LatestDeployment(r.id, nil)
	must.NoError(r.t, err)
	_, _, err = r.API().Deployments().Fail(latest.ID, nil)
	must.NoError(r.t, err)
}
