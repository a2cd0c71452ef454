package lifecycle

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Status returns the allocation's client status and its description.
func (s *State) Status() (status, description string) {
	switch {
	case s.Released() && s.any(func(t *Task) bool { return t.Failed }):
		return api.AllocClientStatusFailed, "Failed tasks"
	case s.Released() && s.Unfinished:
		return api.AllocClientStatusFailed, "Stopped unfinished while no server answered"
	case s.Released():
		return api.AllocClientStatusComplete, "All tasks have completed"
	case s.any(func(t *Task) bool { return t.Phase == Running }):
		return api.AllocClientStatusRunning, "Tasks are running"
	case s.Ending() && s.any(func(t *Task) bool { return t.Ran }):
		return api.AllocClientStatusRunning, "Allocation is ending"
	}
	return api.AllocClientStatusPending, "No tasks have started"
}

// Observe returns what to report, in memory of its own. The caller adds Seq
// and WaitingFor.
func (s *State) Observe() model.Observation {
	seen := model.Observation{Released: s.Released(), Tasks: make(map[string]*api.TaskState, len(s.Tasks))}
	seen.Status, seen.Description = s.Status()
	seen.WorkDone = s.WorkDone && seen.Status == api.AllocClientStatusComplete
	if s.Health != nil {
		seen.Health = new(*s.Health)
	}
	for name, t := range s.Tasks {
		seen.Tasks[name] = t.public()
	}
	return seen
}

func (t *Task) public() *api.TaskState {
	out := &api.TaskState{
		State:       model.TaskPending,
		Failed:      t.Failed,
		Restarts:    t.Restarts,
		LastRestart: t.LastRestart.UTC(),
		StartedAt:   t.StartedAt.UTC(),
		FinishedAt:  t.FinishedAt.UTC(),
		Events:      make([]*api.TaskEvent, len(t.Events)),
	}
	switch t.Phase {
	case Running:
		out.State = model.TaskRunning
	case Dead:
		out.State = model.TaskDead
	}
	for i, event := range t.Events {
		out.Events[i] = event.public()
	}
	return out
}
