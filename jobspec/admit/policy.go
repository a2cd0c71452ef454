package admit

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
)

const (
	minRestartInterval    = 5 * time.Second
	minRescheduleDelay    = 5 * time.Second
	minRescheduleInterval = 15 * time.Second
)

// checkRestart reports a policy that can be followed, but makes little sense, with the given severity.
func checkRestart(at diag.Scope, policy *api.RestartPolicy, report diag.Severity) {
	attempts, delay, interval := *policy.Attempts, *policy.Delay, *policy.Interval
	at.OneOf("mode", *policy.Mode, api.RestartPolicyModeFail, api.RestartPolicyModeDelay)
	diag.AtLeast(at, "attempts", attempts, 0)
	diag.AtLeast(at, "delay", delay, 0)
	if *policy.Mode == api.RestartPolicyModeDelay && attempts == 0 {
		report(at, "mode", `"delay" contradicts attempts = 0; to never restart, use "fail"`)
	}
	if interval < minRestartInterval {
		report(at, "interval", "must be at least %v, not %v", minRestartInterval, interval)
	}
	if !constantDelaysFit(attempts, delay, interval) {
		report(at, "interval", "(%v) is too short for %d attempts with a delay of %v", interval, attempts, delay)
	}
}

func constantDelaysFit(attempts int, delay, interval time.Duration) bool {
	return delay <= 0 || int64(attempts) <= int64(interval/delay)
}

func checkReschedule(at diag.Scope, jobType string, policy *api.ReschedulePolicy) {
	if runsOnEveryNode(jobType) {
		refuseForType(at, "", jobType)
		return
	}
	attempts, delay, function := *policy.Attempts, *policy.Delay, *policy.DelayFunction
	diag.AtLeast(at, "attempts", attempts, 0)
	if attempts <= 0 && !*policy.Unlimited {
		return
	}
	diag.AtLeast(at, "delay", delay, minRescheduleDelay)
	at.OneOf("delay_function", function, "constant", "exponential", "fibonacci")
	if function != "constant" && *policy.MaxDelay < delay {
		at.Refuse("max_delay", "(%v) must not be below delay (%v)", *policy.MaxDelay, delay)
	}
	if *policy.Unlimited {
		if attempts > 0 {
			at.Refuse("attempts", "(%d) contradicts unlimited = true; set attempts = 0 or unlimited = false", attempts)
		}
		return
	}
	diag.AtLeast(at, "interval", *policy.Interval, minRescheduleInterval)
	if delay > 0 && !rescheduleAttemptsFit(policy) {
		at.Refuse("interval", "(%v) is too short for %d attempts with a delay of %v and delay_function %s",
			*policy.Interval, attempts, delay, diag.Quote(function))
	}
}

// rescheduleAttemptsFit matches upstream's observed limit, so that the same jobs pass. That is laxer than
// the sum of the delays: of those below max_delay, only the longest counts. Floats avoid overflow.
func rescheduleAttemptsFit(policy *api.ReschedulePolicy) bool {
	interval, ceiling := float64(*policy.Interval), float64(*policy.MaxDelay)
	longest, left := float64(*policy.Delay), *policy.Attempts-1
	switch *policy.DelayFunction {
	case "exponential":
		for ; left > 0 && 2*longest <= ceiling; left-- {
			longest *= 2
		}
		return longest+float64(left)*ceiling < interval
	case "fibonacci":
		for previous := 0.0; left > 0 && longest <= ceiling; left-- {
			previous, longest = longest, previous+longest
		}
		return min(longest, ceiling)+float64(left)*ceiling <= interval
	default:
		return constantDelaysFit(*policy.Attempts, *policy.Delay, *policy.Interval)
	}
}

func checkUpdate(at diag.Scope, jobType string, group *api.TaskGroup) {
	if runsToCompletion(jobType) {
		refuseForType(at, "", jobType)
		return
	}
	update := group.Update
	at.OneOf("health_check", *update.HealthCheck, "checks", "task_states", "manual")
	diag.AtLeast(at, "max_parallel", *update.MaxParallel, 0)
	diag.AtLeast(at, "canary", *update.Canary, 0)
	diag.AtLeast(at, "min_healthy_time", *update.MinHealthyTime, 0)
	diag.AtLeast(at, "progress_deadline", *update.ProgressDeadline, 0)
	if *update.Stagger <= 0 {
		at.Refuse("stagger", "must be above zero, not %v", *update.Stagger)
	}
	if *update.AutoPromote && *update.Canary == 0 {
		at.Refuse("auto_promote", "needs a canary count above zero")
	}
	if *update.MinHealthyTime >= *update.HealthyDeadline {
		at.Refuse("min_healthy_time", "(%v) must be below healthy_deadline (%v)", *update.MinHealthyTime, *update.HealthyDeadline)
	}
	if *update.ProgressDeadline > 0 && *update.HealthyDeadline >= *update.ProgressDeadline {
		at.Refuse("healthy_deadline", "(%v) must be below progress_deadline (%v)", *update.HealthyDeadline, *update.ProgressDeadline)
	}
	if count := *group.Count; count > 1 && *update.MaxParallel > count {
		at.Warn("max_parallel", "(%d) is above count (%d), so an update may replace all allocations at once", *update.MaxParallel, count)
	}
}

func checkMigrate(at diag.Scope, jobType string, migrate *api.MigrateStrategy) {
	if runsToCompletion(jobType) || runsOnEveryNode(jobType) {
		refuseForType(at, "", jobType)
		return
	}
	diag.AtLeast(at, "max_parallel", *migrate.MaxParallel, 0)
	if *migrate.MaxParallel != 0 || *migrate.HealthCheck != "" {
		at.OneOf("health_check", *migrate.HealthCheck, "checks", "task_states")
	}
	diag.AtLeast(at, "min_healthy_time", *migrate.MinHealthyTime, 0)
	if *migrate.MinHealthyTime > *migrate.HealthyDeadline {
		at.Refuse("min_healthy_time", "(%v) must not be above healthy_deadline (%v)", *migrate.MinHealthyTime, *migrate.HealthyDeadline)
	}
}

func checkDisconnect(at diag.Scope, jobType string, disconnect *api.DisconnectStrategy) {
	diag.AtLeast(at, "lost_after", *disconnect.LostAfter, 0)
	diag.AtLeast(at, "stop_on_client_after", *disconnect.StopOnClientAfter, 0)
	at.OneOf("reconcile", *disconnect.Reconcile, api.ReconcileOptionBestScore, api.ReconcileOptionKeepOriginal,
		api.ReconcileOptionKeepReplacement, api.ReconcileOptionLongestRunning)
	if *disconnect.StopOnClientAfter <= 0 {
		return
	}
	if *disconnect.LostAfter > 0 {
		at.Refuse("stop_on_client_after", "cannot be combined with lost_after")
	}
	if runsOnEveryNode(jobType) {
		refuseForType(at, "stop_on_client_after", jobType)
	}
}
