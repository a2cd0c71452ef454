package admit

import (
	"time"

	"github.com/hashicorp/nomad/api"
)

const (
	minRestartInterval    = 5 * time.Second
	minRescheduleDelay    = 5 * time.Second
	minRescheduleInterval = 15 * time.Second
)

// checkRestart leaves to the caller how hard to object to a policy that can be followed but makes little sense.
func checkRestart(p place, policy *api.RestartPolicy, object severity) {
	attempts, delay, interval := *policy.Attempts, *policy.Delay, *policy.Interval
	p.oneOf("mode", *policy.Mode, api.RestartPolicyModeFail, api.RestartPolicyModeDelay)
	atLeast(p, "attempts", attempts, 0)
	atLeast(p, "delay", delay, 0)
	if *policy.Mode == api.RestartPolicyModeDelay && attempts == 0 {
		object(p, "mode", `"delay" contradicts attempts = 0; to never restart, use "fail"`)
	}
	if interval < minRestartInterval {
		object(p, "interval", "must be at least %v, not %v", minRestartInterval, interval)
	}
	if !constantDelaysFit(attempts, delay, interval) {
		object(p, "interval", "(%v) is too short for %d attempts with a delay of %v", interval, attempts, delay)
	}
}

func constantDelaysFit(attempts int, delay, interval time.Duration) bool {
	return delay <= 0 || int64(attempts) <= int64(interval/delay)
}

func checkReschedule(p place, jobType string, policy *api.ReschedulePolicy) {
	if runsOnEveryNode(jobType) {
		p.refuseForType("", jobType)
		return
	}
	attempts, delay, function := *policy.Attempts, *policy.Delay, *policy.DelayFunction
	atLeast(p, "attempts", attempts, 0)
	if attempts <= 0 && !*policy.Unlimited {
		return
	}
	atLeast(p, "delay", delay, minRescheduleDelay)
	p.oneOf("delay_function", function, "constant", "exponential", "fibonacci")
	if function != "constant" && *policy.MaxDelay < delay {
		p.refuse("max_delay", "(%v) must not be below delay (%v)", *policy.MaxDelay, delay)
	}
	if *policy.Unlimited {
		if attempts > 0 {
			p.refuse("attempts", "(%d) contradicts unlimited = true; set attempts = 0 or unlimited = false", attempts)
		}
		return
	}
	atLeast(p, "interval", *policy.Interval, minRescheduleInterval)
	if delay > 0 && !rescheduleAttemptsFit(policy) {
		p.refuse("interval", "(%v) is too short for %d attempts with a delay of %v and delay_function %s",
			*policy.Interval, attempts, delay, quote(function))
	}
}

// rescheduleAttemptsFit draws the line where upstream is seen to draw it, so that the same jobs pass. That is
// laxer than the sum of the delays: of those that still grow, only the longest counts. Floats avoid overflow.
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

func checkUpdate(p place, jobType string, group *api.TaskGroup) {
	if runsToCompletion(jobType) {
		p.refuseForType("", jobType)
		return
	}
	update := group.Update
	p.oneOf("health_check", *update.HealthCheck, "checks", "task_states", "manual")
	atLeast(p, "max_parallel", *update.MaxParallel, 0)
	atLeast(p, "canary", *update.Canary, 0)
	atLeast(p, "min_healthy_time", *update.MinHealthyTime, 0)
	atLeast(p, "progress_deadline", *update.ProgressDeadline, 0)
	if *update.Stagger <= 0 {
		p.refuse("stagger", "must be above zero, not %v", *update.Stagger)
	}
	if *update.AutoPromote && *update.Canary == 0 {
		p.refuse("auto_promote", "needs a canary count above zero")
	}
	if *update.MinHealthyTime >= *update.HealthyDeadline {
		p.refuse("min_healthy_time", "(%v) must be below healthy_deadline (%v)", *update.MinHealthyTime, *update.HealthyDeadline)
	}
	if *update.ProgressDeadline > 0 && *update.HealthyDeadline >= *update.ProgressDeadline {
		p.refuse("healthy_deadline", "(%v) must be below progress_deadline (%v)", *update.HealthyDeadline, *update.ProgressDeadline)
	}
	if count := *group.Count; count > 1 && *update.MaxParallel > count {
		p.warn("max_parallel", "(%d) is above count (%d), so an update may replace all allocations at once", *update.MaxParallel, count)
	}
}

func checkMigrate(p place, jobType string, migrate *api.MigrateStrategy) {
	if runsToCompletion(jobType) || runsOnEveryNode(jobType) {
		p.refuseForType("", jobType)
		return
	}
	atLeast(p, "max_parallel", *migrate.MaxParallel, 0)
	if *migrate.MaxParallel != 0 || *migrate.HealthCheck != "" {
		p.oneOf("health_check", *migrate.HealthCheck, "checks", "task_states")
	}
	atLeast(p, "min_healthy_time", *migrate.MinHealthyTime, 0)
	if *migrate.MinHealthyTime > *migrate.HealthyDeadline {
		p.refuse("min_healthy_time", "(%v) must not be above healthy_deadline (%v)", *migrate.MinHealthyTime, *migrate.HealthyDeadline)
	}
}

func checkDisconnect(p place, jobType string, disconnect *api.DisconnectStrategy) {
	atLeast(p, "lost_after", *disconnect.LostAfter, 0)
	atLeast(p, "stop_on_client_after", *disconnect.StopOnClientAfter, 0)
	p.oneOf("reconcile", *disconnect.Reconcile, api.ReconcileOptionBestScore, api.ReconcileOptionKeepOriginal,
		api.ReconcileOptionKeepReplacement, api.ReconcileOptionLongestRunning)
	if *disconnect.StopOnClientAfter <= 0 {
		return
	}
	if *disconnect.LostAfter > 0 {
		p.refuse("stop_on_client_after", "cannot be combined with lost_after")
	}
	if runsOnEveryNode(jobType) {
		p.refuseForType("stop_on_client_after", jobType)
	}
}
