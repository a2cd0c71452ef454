package runner

import (
	"slices"

	"github.com/drover/drover/client/lifecycle"
)

// Progress is what metrics need to know of an allocation, besides its Summary.
type Progress struct {
	// Blocked says that it waits, and has acquired nothing yet.
	Blocked bool
	Tasks   map[string]lifecycle.Task
}

// Progress copies the state of the tasks. Their pointers must not be followed.
func (r *Runner) Progress() Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	progress := Progress{
		Blocked: len(r.state.Held) == 0 && !r.state.Ending() && r.reported.WaitingFor != "",
		Tasks:   make(map[string]lifecycle.Task, len(r.state.Tasks)),
	}
	for name, task := range r.state.Tasks {
		copied := *task
		copied.Events = slices.Clone(task.Events)
		progress.Tasks[name] = copied
	}
	return progress
}
