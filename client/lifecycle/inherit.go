package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/model"
)

// Inherit returns the state of an allocation as upstream's client left it. That client saves neither
// the restart policy's count nor how far a stop has come, so both are read from the tasks' events.
func Inherit(in Input, from *handover.Alloc) *State {
	s, group := New(in.Alloc, in.Now), in.Alloc.Group()
	s.Inherited, s.MayHold, s.Health = true, true, from.Health
	preparing := slices.ContainsFunc(group.Tasks, func(spec *model.Task) bool {
		return spec.Hook == api.TaskLifecycleHookPrestart && !spec.Sidecar && from.Tasks[spec.Name].State.State != model.TaskDead
	})
	s.inheritEnd(in, from)
	for _, spec := range group.Tasks {
		t, left := s.Tasks[spec.Name], from.Tasks[spec.Name]
		s.inheritTask(in, spec, left)
		// During a restart of all tasks, one that has run must wait for its predecessors again.
		t.Admitted = t.Phase == Running || t.Ran && !preparing
		s.Began = s.Began || t.Ran || history(left.State.Events).last(api.TaskDriverFailure) != nil
	}
	// The time without an agent must not count against healthy_deadline. Tasks keep their part of
	// min_healthy_time, but of checks nobody knows since when they have passed.
	s.HealthWindow = &HealthWindow{DeploymentID: in.Alloc.DeploymentID, Since: in.Now}
	if rule, _ := (&planner{Input: in, group: group}).healthRule(); rule.Check != "checks" || !group.HasServices {
		s.HealthWindow.Since = in.Now.Add(-min(rule.MinHealthyTime, max(rule.Deadline-rule.MinHealthyTime, 0)/2))
	}
	return s
}

// inheritEnd comes before the tasks, since it decides what follows an exit.
func (s *State) inheritEnd(in Input, from *handover.Alloc) {
	failed, ended := false, from.Ended()
	for _, task := range from.Tasks {
		if cause := history(task.State.Events).last(api.TaskSiblingFailed, api.TaskLeaderDead, EventMainDead); cause != nil {
			s.EndingSince = timeOf(cause)
		}
		if failed = failed || task.State.Failed; ended && task.State.FinishedAt.After(s.EndedAt) {
			s.EndedAt = task.State.FinishedAt
		}
	}
	switch {
	case s.Ending():
	case ended:
		s.EndingSince, s.Stopped = in.Now, !failed && !in.Alloc.Job.RunsToCompletion()
	case !in.Alloc.Wanted():
		s.EndingSince, s.Stopped = in.Now, !failed
	}
}

func (s *State) inheritTask(in Input, spec *model.Task, left *handover.Task) {
	t, state, events := s.Tasks[spec.Name], left.State, history(left.State.Events)
	t.Foreign, t.Failed, t.Restarts, t.LastRestart = left.Start != nil, state.Failed, state.Restarts, state.LastRestart
	t.StartedAt, t.IntervalStart = state.StartedAt, cmp.Or(in.Alloc.CreateTime, in.Now)
	if len(events) > 0 {
		t.Events = nil
	}
	for _, event := range events {
		t.record(timeOf(event), Event{Type: event.Type, Whole: event})
	}
	t.inheritFailures(spec.Restart.Interval, events, in.Now)
	if left.Start != nil && left.Start.StartedAt.After(t.StartedAt) {
		// Upstream's agent died between the start and its event.
		t.StartedAt = left.Start.StartedAt
		t.record(t.StartedAt, Event{Type: api.TaskStarted, Text: "Task started by client"})
	}
	if t.Ran = !t.StartedAt.IsZero(); t.Ran {
		t.Attempt = 1
	}
	run := events.since(t.StartedAt)
	end, restart := run.last(api.TaskTerminated), run.last(api.TaskRestarting)
	if restart != nil && left.Start == nil {
		t.RestartAt = timeOf(restart).Add(time.Duration(restart.StartDelay))
	}
	isOneOff := !spec.Sidecar && (!spec.IsMain() || in.Alloc.Job.RunsToCompletion())
	switch {
	case left.Start != nil:
		if t.Phase, t.Stop = Running, inheritStop(spec, run); !in.Boot.CameAfter(t) {
			t.BootID = in.Boot.ID
		}
		if start := left.Start; start.IP != "" {
			// Its services must not change their address until the driver tells it.
			t.Address = &driver.Address{IP: start.IP, Ports: start.Ports, Advertise: start.Advertise}
		}
		if t.Failed && t.Stop == nil {
			t.Stop = &Stop{Since: in.Now}
		}
	case state.State == model.TaskDead || t.Failed:
		t.Succeeded = end != nil && exitOf(end).Succeeded() && isOneOff && !inheritStop(spec, run).mayHaveCaused(timeOf(end))
		t.finish(cmp.Or(state.FinishedAt, in.Now))
	case end != nil && restart == nil:
		// Upstream saw the exit, and had yet to decide what follows.
		t.Events = slices.DeleteFunc(t.Events, func(event Event) bool { return event.Whole == end })
		t.Phase, t.Stop = Running, inheritStop(spec, run)
		s.exited(in, spec, exitOf(end), timeOf(end))
		t.Leftover = false
	}
}

// inheritFailures counts as applyPolicy would have.
func (t *Task) inheritFailures(interval time.Duration, events history, now time.Time) {
	unseen := int(min(t.Restarts, 1<<20))
	for _, event := range events {
		if event.Type != api.TaskRestarting {
			continue
		}
		unseen--
		switch at := timeOf(event); {
		case event.RestartReason == reasonDelayed:
			t.IntervalStart = at.Add(time.Duration(event.StartDelay) - interval)
			t.Failures++
		case event.RestartReason != reasonWithinPolicy:
		case !at.Before(t.IntervalStart.Add(interval)):
			t.IntervalStart, t.Failures = at, 1
		default:
			t.Failures++
		}
	}
	// Only ten events are kept. Earlier restarts count if the task is no older than its interval.
	if first := events.last(api.TaskReceived); first == nil && len(events) > 0 && !t.IntervalStart.After(timeOf(events[0])) && now.Before(t.IntervalStart.Add(interval)) {
		t.Failures += max(unseen, 0)
	}
}

// inheritStop returns nil unless upstream had begun to stop this run.
func inheritStop(spec *model.Task, run history) *Stop {
	began := cmp.Or(run.last(api.TaskKilling), run.last(api.TaskRestartSignal))
	if began == nil {
		return nil
	}
	at := timeOf(began)
	stop := &Stop{Restart: began.Type == api.TaskRestartSignal, Since: at, DelayFrom: at}
	// Upstream sends the signal right after the event, or after the delay. Then it is not known
	// whether it lived to send it, and a second signal does less harm than a kill without one.
	if stop.SignalFrom = at.Add(spec.ShutdownDelay); spec.ShutdownDelay == 0 {
		stop.SignalledAt, stop.Delivered = at, true
	}
	return stop
}

// history is a task's events, the oldest first.
type history []*api.TaskEvent

func (h history) last(types ...string) *api.TaskEvent {
	for _, event := range slices.Backward(h) {
		if slices.Contains(types, event.Type) {
			return event
		}
	}
	return nil
}

func (h history) since(moment time.Time) history {
	return slices.DeleteFunc(slices.Clone(h), func(event *api.TaskEvent) bool { return timeOf(event).Before(moment) })
}

func timeOf(event *api.TaskEvent) time.Time { return time.Unix(0, event.Time) }

func exitOf(terminated *api.TaskEvent) driver.Exit {
	return driver.Exit{
		Code: terminated.ExitCode, Signal: terminated.Signal, OOMKilled: terminated.Details["oom_killed"] == "true",
		Unknown: terminated.ExitCode < 0,
	}
}

// Adopting reports whether anything of upstream's has yet to be adopted.
func (s *State) Adopting() bool {
	return s.Inherited || s.any(func(t *Task) bool { return t.Foreign })
}

// ProvidersAdopted lets an inherited allocation go on. If upstream had prepared it, it holds all its resources.
func (s *State) ProvidersAdopted(resources []Resource, prepared bool) {
	if s.Inherited = false; prepared {
		s.holdAll(resources)
	}
}

func (p *planner) holdAllIfUnsure() {
	if p.MayHold {
		// An Acquire that is under way is cancelled, and ends before the first Release, in the same lane.
		p.holdAll(p.Resources)
	}
}

func (s *State) holdAll(resources []Resource) {
	s.Held, s.Acquiring, s.MayHold = nil, false, false
	for _, resource := range resources {
		s.Held = append(s.Held, resource.ID)
	}
}

func (s *State) tookOver(in Input, step Step, status driver.Status, err error) {
	t := s.Tasks[step.Task]
	if err != nil {
		t.driverFailed(in.Now, step, err)
		return
	}
	t.Foreign = false
	s.applyStatus(in, step, status)
}
