package lifecycle

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/model"
)

// ErrNotRunning has the text that clients match.
var ErrNotRunning = model.Conflict.Errorf("Task not running")

// Restart restarts the named task, or every running one if none is named. It
// returns the attempts that have to end for that.
func (s *State) Restart(in Input, task string) ([]driver.TaskID, error) {
	reason := "User requested running tasks to restart"
	if task != "" {
		if s.Tasks[task] == nil {
			return nil, model.NotFound.Errorf("Could not find task runner for task: %s", task)
		}
		reason = "User requested task to restart"
	}
	running := s.running(in, task)
	if s.Ending() || len(running) == 0 {
		return nil, ErrNotRunning
	}
	for _, id := range running {
		s.Tasks[id.Task].requestRestart(in, reason)
	}
	return running, nil
}

// Restarting reports whether the named task, or any if none is named, has been stopped for a restart and is due to run again.
func (s *State) Restarting(in Input, task string) bool {
	for name, t := range s.Tasks {
		due := t.Phase == Starting || t.Phase == Waiting && !in.Now.Before(t.RestartAt)
		if (task == "" || task == name) && t.Restarts > 0 && due && !s.Ending() {
			return true
		}
	}
	return false
}

// RestartAll stops what runs, and then runs all tasks again in the order of
// their lifecycle hooks, also those that had finished.
func (s *State) RestartAll(in Input) ([]driver.TaskID, error) {
	if s.Ending() || s.any(func(t *Task) bool { return t.Failed }) {
		return nil, ErrNotRunning
	}
	const reason = "User requested all tasks to restart"
	s.Rerun = true
	for _, t := range s.Tasks {
		switch t.Phase {
		case Running:
			t.requestRestart(in, reason)
		case Dead:
			t.record(in.Now, Event{Type: api.TaskRestartSignal, Text: reason})
			t.restart(in.Now, 0, "")
			t.resetOrder()
		case Waiting:
			t.resetOrder()
		}
	}
	return s.running(in, ""), nil
}

// SkipDelays takes the shutdown delays out of the restarts of these attempts.
func (s *State) SkipDelays(restarting []driver.TaskID) {
	for _, id := range restarting {
		s.Tasks[id.Task].Stop.NoDelay = true
	}
}

func (t *Task) requestRestart(in Input, reason string) {
	if t.Stop == nil {
		t.record(in.Now, Event{Type: api.TaskRestartSignal, Text: reason})
		t.Stop = &Stop{Restart: true, Since: in.Now}
	}
}

// Up returns the attempt of a task that runs and is not being stopped.
func (s *State) Up(in Input, task string) (driver.TaskID, error) {
	t := s.Tasks[task]
	if t == nil || t.Phase != Running || t.Stop != nil {
		return driver.TaskID{}, ErrNotRunning
	}
	return driver.TaskID{AllocID: in.Alloc.ID, Task: task, Attempt: t.Attempt}, nil
}

// RestartFor restarts a task on behalf of a template, a check or the like.
func (s *State) RestartFor(in Input, task, reason string, failure bool) error {
	if _, err := s.Up(in, task); err != nil {
		return err
	}
	s.Tasks[task].requestRestart(in, reason)
	s.Tasks[task].Stop.Failure = failure
	return nil
}

// Fail ends a task for good, unless it is on its way out already.
func (s *State) Fail(in Input, task, reason string) {
	t := s.Tasks[task]
	if t == nil || t.Phase == Dead || t.Failed || s.Ending() && !in.Alloc.Group().Task(task).IsPoststop() {
		return
	}
	t.record(in.Now, Event{Type: api.TaskKilling, Text: reason})
	switch t.Failed = true; {
	case t.Phase == Waiting:
		t.finish(in.Now)
	case t.Phase == Running && t.Stop == nil:
		t.Stop = &Stop{Since: in.Now}
	}
}

// Abort fails the allocation for a fault of the client's own. One that is ending anyway only notes it.
func (s *State) Abort(in Input, reason string) {
	if s.Ending() {
		s.Note(in.Now, "", Event{Type: api.TaskSetupFailure, Text: reason})
		return
	}
	for _, spec := range in.Alloc.Group().Tasks {
		if !spec.IsPoststop() {
			s.Fail(in, spec.Name, reason)
		}
	}
}

// Signal notes a user's signal for the named task, or for every running one if
// none is named. It returns the attempts to send it to.
func (s *State) Signal(in Input, task, signal string) ([]driver.TaskID, error) {
	if task != "" && s.Tasks[task] == nil {
		return nil, model.NotFound.Errorf("Task not found")
	}
	running := s.running(in, task)
	if len(running) == 0 {
		return nil, ErrNotRunning
	}
	for _, id := range running {
		s.Tasks[id.Task].record(in.Now, Event{Type: api.TaskSignaling, Text: signal})
	}
	return running, nil
}

// Reconnected notes that the node is back after the servers had missed it.
func (s *State) Reconnected(in Input) {
	if in.Alloc.LostAfter() == 0 || s.Released() {
		return
	}
	for _, t := range s.Tasks {
		t.record(in.Now, Event{Type: api.TaskClientReconnected, Text: "Client reconnected"})
	}
}

func (s *State) running(in Input, only string) (ids []driver.TaskID) {
	for _, spec := range in.Alloc.Group().Tasks {
		if t := s.Tasks[spec.Name]; t.Phase == Running && (only == "" || only == spec.Name) {
			ids = append(ids, driver.TaskID{AllocID: in.Alloc.ID, Task: spec.Name, Attempt: t.Attempt})
		}
	}
	return ids
}
