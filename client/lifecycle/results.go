package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/model"
)

const (
	reasonWithinPolicy  = "Restart within policy"
	reasonDelayed       = "Exceeded allowed attempts, applying a delay"
	reasonUnrecoverable = "Error was unrecoverable"
	reasonNoRestarts    = "Policy allows no restarts"

	// restartJitter is the largest share of a restart delay that is added to it.
	restartJitter = 0.25
)

// Failure is an error of a Start step that says how to report it. Any other
// error counts as the driver's.
type Failure struct {
	// Event is the type of the task event.
	Event   string
	Message string
	// Fatal rules out a restart.
	Fatal bool `json:",omitempty"`
}

func (f *Failure) Error() string { return f.Message }

// ErrInterrupted is the outcome of a Start step that a stop cut short while the
// task was being prepared.
var ErrInterrupted = errors.New("the start was interrupted")

// Hint says that a task may have ended, so that it is inspected at once.
func (s *State) Hint(task string) {
	t := s.Tasks[task]
	t.hints++
	t.inspectAt = time.Time{}
}

// Done records the outcome of a step. status is used only for Start, TakeOver, Resolve and Inspect.
func (s *State) Done(in Input, step Step, status driver.Status, err error) {
	if step.Task == "" {
		s.resourceDone(in, step, err)
		return
	}
	t := s.Tasks[step.Task]
	if step.Action == TakeOver {
		s.tookOver(in, step, status, err)
		return
	}
	if step.Attempt != t.Attempt || (step.Action != Destroy && !t.alive()) {
		return
	}
	switch step.Action {
	case Start:
		if errors.Is(err, ErrInterrupted) {
			return
		}
		if err == nil && status.State == driver.Absent {
			err = errors.New("the driver started nothing")
		}
		if err != nil {
			t.StartFailure = failureOf(err)
			return
		}
		s.applyStatus(in, step, status)
	case Resolve, Inspect:
		if err != nil {
			t.driverFailed(in.Now, step, err)
			return
		}
		s.applyStatus(in, step, status)
	case Withdraw:
		// The delays are there for others to notice the withdrawal, so they run from now.
		t.Stop.Withdrawn, t.Stop.Since = true, in.Now
	case Signal:
		if err == nil || t.Stop.SignalledAt.IsZero() {
			t.Stop.SignalledAt, t.Stop.Delivered = in.Now, err == nil
		}
		if err != nil {
			t.driverFailed(in.Now, step, err)
		}
		s.Hint(step.Task)
	case Kill:
		if t.retryAt = in.Now.Add(retryAfter); err != nil {
			t.driverFailed(in.Now, step, err)
		}
		s.Hint(step.Task)
	case Destroy:
		if err != nil {
			t.driverFailed(in.Now, step, err)
			return
		}
		t.Leftover, t.DriverError = false, ""
	}
}

func failureOf(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return &Failure{Event: api.TaskDriverFailure, Message: err.Error(), Fatal: errors.Is(err, driver.ErrInvalidTask)}
}

func (s *State) resourceDone(in Input, step Step, err error) {
	switch {
	case step.Action == Acquire && err == nil:
		s.Acquiring = false
	case step.Action == Acquire && !s.Ending():
		s.failSetup(in.Now, fmt.Sprintf("failed to prepare %s: %v", in.title(step.Resource), err))
	case step.Action == Acquire:
	case err == nil:
		s.Held, s.Acquiring, s.releaseError = s.Held[:len(s.Held)-1], false, ""
	default:
		s.releaseError, s.releaseAt = err.Error(), in.Now.Add(retryAfter)
	}
}

// failSetup fails an allocation none of whose tasks has a process.
func (s *State) failSetup(now time.Time, message string) {
	for _, t := range s.Tasks {
		t.record(now, Event{Type: api.TaskSetupFailure, Text: message})
		t.Failed = true
		t.finish(now)
	}
}

// driverFailed records a failed driver call. A repeat of the same failure adds no event.
func (t *Task) driverFailed(now time.Time, step Step, err error) {
	verb := step.Action
	if verb == Resolve {
		verb = Inspect
	}
	text := fmt.Sprintf("Cannot %s the task, so it keeps its resources: %v", verb, err)
	if t.DriverError == "" && t.Events[len(t.Events)-1].Text != text {
		t.record(now, Event{Type: api.TaskDriverMessage, Text: text})
	}
	t.DriverError = cmp.Or(t.DriverError, err.Error())
	if step.Action == Inspect {
		t.inspectAt = now.Add(retryAfter)
	} else {
		t.retryAt = now.Add(retryAfter)
	}
}

// applyStatus records what the driver says about a task that may have had a process.
func (s *State) applyStatus(in Input, step Step, status driver.Status) {
	t, spec := s.Tasks[step.Task], in.Alloc.Group().Task(step.Task)
	t.DriverError, t.seen, t.Address = "", true, status.Address
	if t.Phase == Starting {
		failure := t.StartFailure
		t.StartFailure = nil
		if status.State == driver.Absent {
			s.notStarted(in, spec, failure)
			return
		}
		s.Began, t.Phase, t.Ran, t.StartedAt = true, Running, true, cmp.Or(status.StartedAt, in.Now)
		t.Starts++
		t.record(t.StartedAt, Event{Type: api.TaskStarted, Text: "Task started by client"})
		if s.Rerun || t.Failed {
			t.Stop = &Stop{Restart: !t.Failed, Since: in.Now}
		}
		step.hints = t.hints
	}
	if status.State == driver.Running && !in.Now.Before(in.Boot.AgentStart.Add(staleStatus)) {
		t.BootID = in.Boot.ID
	}
	switch {
	case status.State == driver.Absent:
		s.exited(in, spec, driver.Exit{Unknown: true}, in.Now)
	case status.State == driver.Exited:
		s.exited(in, spec, status.Exit, cmp.Or(status.FinishedAt, in.Now))
	case step.hints != t.hints:
		// A hint arrived during the inspection, which may be older than it.
	case t.Stop != nil:
		t.inspectAt = in.Now.Add(retryAfter)
	default:
		t.inspectAt = in.Now.Add(inspectEvery)
	}
}

func (s *State) notStarted(in Input, spec *model.Task, failure *Failure) {
	t := s.Tasks[spec.Name]
	t.Phase, t.Leftover = Waiting, true
	if failure != nil {
		s.Began = true
		t.record(in.Now, Event{Type: failure.Event, Text: failure.Message})
	}
	switch {
	case t.Failed:
		t.finish(in.Now)
	case s.Rerun:
		t.resetOrder()
	case failure == nil:
	case s.Ending() && !spec.IsPoststop():
		t.finish(in.Now)
	case failure.Fatal:
		t.fail(in.Now, reasonUnrecoverable)
	default:
		t.applyPolicy(in, spec)
	}
}

func (s *State) exited(in Input, spec *model.Task, exit driver.Exit, at time.Time) {
	t := s.Tasks[spec.Name]
	stop := t.Stop
	t.Stop, t.Leftover, t.retryAt = nil, true, time.Time{}
	isOneOff := !spec.Sidecar && (!spec.IsMain() || in.Alloc.Job.RunsToCompletion())
	rebooted := in.Boot.CameAfter(t) && (!isOneOff || !endedByItself(in, exit, at))
	if !rebooted || !exit.Unknown {
		t.record(at, Event{Type: api.TaskTerminated, Exit: exit})
	}
	if rebooted {
		t.record(in.Now, Event{Type: EventRebooted, Text: "The node rebooted, which ended the task. That does not count against its restart policy"})
	}
	if exit.OOMKilled {
		t.OOMKills++
	}
	t.Succeeded = exit.Succeeded() && isOneOff && !rebooted && !stop.mayHaveCaused(at)

	switch {
	case t.Failed:
		t.finish(at)
	case rebooted && (!s.Ending() || spec.IsPoststop()):
		t.Phase = Waiting
		t.resetOrder()
	case stop != nil && stop.Restart && stop.Failure && !s.Rerun:
		t.applyPolicy(in, spec)
	case stop != nil && stop.Restart:
		if t.restart(in.Now, 0, ""); s.Rerun {
			t.resetOrder()
		}
	case s.Ending() && !spec.IsPoststop():
		if stop != nil && !stop.DelayFrom.IsZero() && !t.Succeeded {
			t.record(in.Now, Event{Type: api.TaskKilled, Text: "Task successfully killed"})
		}
		t.finish(at)
	case exit.Succeeded() && isOneOff:
		t.finish(at)
	default:
		t.applyPolicy(in, spec)
	}
}

// applyPolicy restarts or fails a task that ended when it should not have.
func (t *Task) applyPolicy(in Input, spec *model.Task) {
	policy := spec.Restart
	// A poststop task gets its attempts only once, or it could hold the allocation for ever.
	renewable := !spec.IsPoststop()
	if renewable && !in.Now.Before(t.IntervalStart.Add(policy.Interval)) {
		t.IntervalStart, t.Failures = in.Now, 0
	}
	t.Failures++
	switch {
	case t.Failures <= policy.Attempts:
		jitter := time.Duration(in.Random() * restartJitter * float64(policy.Delay))
		t.restart(in.Now, policy.Delay+jitter, reasonWithinPolicy)
	case policy.Mode == api.RestartPolicyModeDelay && renewable:
		t.restart(in.Now, t.IntervalStart.Add(policy.Interval).Sub(in.Now), reasonDelayed)
	case policy.Attempts == 0:
		t.fail(in.Now, reasonNoRestarts)
	case !renewable:
		t.fail(in.Now, fmt.Sprintf("Exceeded allowed attempts %d for a poststop task", policy.Attempts))
	default:
		t.fail(in.Now, fmt.Sprintf("Exceeded allowed attempts %d in interval %s and mode is %q",
			policy.Attempts, policy.Interval, policy.Mode))
	}
}

func (t *Task) restart(now time.Time, delay time.Duration, reason string) {
	t.record(now, Event{Type: api.TaskRestarting, Text: reason, Duration: delay})
	t.Phase, t.RestartAt, t.LastRestart, t.FinishedAt = Waiting, now.Add(delay), now, time.Time{}
	t.Succeeded = false
	t.Restarts++
}

// resetOrder makes a task wait for its predecessors in the lifecycle order again.
func (t *Task) resetOrder() {
	t.Admitted, t.Ran, t.RestartAt = false, false, time.Time{}
}

func (t *Task) fail(now time.Time, reason string) {
	t.record(now, Event{Type: api.TaskNotRestarting, Text: reason})
	t.Failed = true
	t.finish(now)
}
