package lifecycle

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const defaultKillSignal = "SIGINT"

// checkForEnd looks for a reason to end the allocation.
func (p *planner) checkForEnd() {
	if p.Ending() {
		return
	}
	working := false
	for _, spec := range p.group.Tasks {
		switch t := p.Tasks[spec.Name]; {
		case t.Failed:
			p.end(Event{Type: api.TaskSiblingFailed, Text: spec.Name})
			return
		case spec.Leader && t.Phase == Dead:
			p.end(Event{Type: api.TaskLeaderDead, Text: "Leader Task in Group dead"})
			return
		case t.Phase != Dead && !spec.Sidecar && !spec.IsPoststop():
			working = true
		}
	}
	switch {
	case !working:
		p.end(Event{Type: EventMainDead, Text: "Main tasks in the group died"})
	case p.Dismissed || !p.Alloc.Wanted() || p.Alloc.Lost:
		p.EndingSince, p.Stopped = p.Now, true
	case p.disconnectedTooLong():
		// Batch work that was cut short must not pass for done.
		p.Unfinished = p.Alloc.Job.RunsToCompletion()
		p.Stopped = !p.Unfinished
		p.end(Event{Type: EventDisconnected, Text: "No server answered within stop_on_client_after"})
	}
}

func (p *planner) disconnectedTooLong() bool {
	limit := p.group.Disconnect.StopOnClientAfter
	return !p.SilentSince.IsZero() && limit > 0 && p.reached(p.SilentSince.Add(limit))
}

// end begins to end the allocation, and records the cause on the tasks that will be stopped. One that has failed has its own.
func (p *planner) end(cause Event) {
	p.EndingSince = p.Now
	for _, spec := range p.group.Tasks {
		if t := p.Tasks[spec.Name]; t.Phase != Dead && !t.Failed && !spec.IsPoststop() {
			t.record(p.Now, cause)
		}
	}
}

// endTasks begins to stop every task but the poststop ones.
func (p *planner) endTasks() {
	for _, spec := range p.group.Tasks {
		switch t := p.Tasks[spec.Name]; {
		case spec.IsPoststop():
		case t.Phase == Waiting:
			t.record(p.Now, Event{Type: api.TaskKilling, Duration: p.killTimeout(spec)})
			t.finish(p.Now)
		case t.Phase == Running && t.Stop == nil:
			t.Stop = &Stop{Since: p.EndingSince}
		case t.Phase == Running && t.Stop.Restart:
			t.Stop.Restart = false
			if !t.Stop.DelayFrom.IsZero() {
				t.record(p.Now, Event{Type: api.TaskKilling, Duration: p.killTimeout(spec)})
			}
		}
	}
	// Where nothing began there is nothing for poststop tasks to clean up.
	if !p.Began && !p.any((*Task).alive) {
		for _, t := range p.Tasks {
			if t.Phase == Waiting {
				t.finish(p.Now)
			}
		}
	}
}

// noteWorkDone looks whether batch work has run to its end, which a stop may have left it the time to do.
func (p *planner) noteWorkDone() {
	if !p.Alloc.Job.RunsToCompletion() {
		return
	}
	all, leader := true, false
	for _, spec := range p.group.Tasks {
		succeeded := p.Tasks[spec.Name].Succeeded
		leader = leader || spec.Leader && succeeded
		all = all && (succeeded || spec.Sidecar || spec.IsPoststop() || spec.Hook == api.TaskLifecycleHookPrestart)
	}
	if all || leader {
		p.WorkDone, p.Unfinished = true, false
	}
}

// mayHaveCaused reports whether the task may have had its kill signal by the time that it exited.
// Many programs answer that with 0, so the code then says nothing of their work.
func (s *Stop) mayHaveCaused(exitedAt time.Time) bool {
	return s != nil && !cmp.Or(s.SignalFrom, s.SignalledAt).IsZero() && !exitedAt.Before(s.SignalFrom)
}

// stop takes a task through the one sequence that every stop follows.
func (p *planner) stop(spec *model.Task, t *Task) {
	stop := t.Stop
	if p.Withdraws && !stop.Withdrawn {
		p.try(spec, t, Step{Action: Withdraw})
		p.waitForStep(spec.Name)
		p.waitFor("task %q to be withdrawn from service", spec.Name)
		return
	}
	if stop.DelayFrom.IsZero() {
		if delay := p.delay(stop, p.group.ShutdownDelay); !p.reached(stop.Since.Add(delay)) {
			p.waitFor("the group's shutdown_delay of %s", delay)
			return
		}
		if p.stopsAfterOthers(spec) {
			return
		}
		stop.DelayFrom = p.Now
		if !stop.Restart {
			t.record(p.Now, Event{Type: api.TaskKilling, Duration: p.killTimeout(spec)})
		}
		if delay := p.delay(stop, spec.ShutdownDelay); delay > 0 {
			text := fmt.Sprintf("Waiting for shutdown_delay of %s before killing the task.", delay)
			t.record(p.Now, Event{Type: EventShutdownDelay, Text: text})
		}
	}
	signalled := !stop.SignalledAt.IsZero()
	if delay := p.delay(stop, spec.ShutdownDelay); !signalled && !p.reached(stop.DelayFrom.Add(delay)) {
		p.waitFor("the shutdown_delay of task %q (%s)", spec.Name, delay)
		return
	}
	if signalled && p.reached(stop.SignalledAt.Add(p.killTimeout(spec))) {
		p.try(spec, t, Step{Action: Kill})
		p.waitFor("task %q to be killed", spec.Name)
		return
	}
	if !stop.Delivered {
		if !signalled {
			stop.SignalFrom = cmp.Or(stop.SignalFrom, p.Now)
		}
		// The next agent must not take an exit that the signal caused for the end of the work.
		saveFirst := p.Alloc.Job.RunsToCompletion() && !p.SaveFails
		p.try(spec, t, Step{Action: Signal, Signal: cmp.Or(spec.KillSignal, defaultKillSignal), SaveFirst: saveFirst})
	}
	p.waitFor("task %q to exit (kill_timeout %s)", spec.Name, p.killTimeout(spec))
}

// stopsAfterOthers reports whether a task has to wait for others to exit, when all
// are stopping: the leader stops first and sidecars last.
func (p *planner) stopsAfterOthers(spec *model.Task) bool {
	if !p.Ending() && !p.Rerun {
		return false
	}
	for _, other := range p.group.Tasks {
		if stopRank(other) < stopRank(spec) && p.Tasks[other.Name].alive() {
			return true
		}
	}
	return false
}

func stopRank(spec *model.Task) int {
	switch {
	case spec.Leader:
		return 0
	case spec.Sidecar:
		return 2
	}
	return 1
}

func (p *planner) delay(stop *Stop, configured time.Duration) time.Duration {
	if stop.NoDelay || p.Alloc.Transition.NoShutdownDelay {
		return 0
	}
	return configured
}

func (p *planner) killTimeout(spec *model.Task) time.Duration {
	return min(spec.KillTimeout, p.MaxKillTimeout)
}

func (t *Task) finish(at time.Time) {
	t.Phase, t.FinishedAt = Dead, at
}
