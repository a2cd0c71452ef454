package runner

import (
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// logNews logs the task events and the status that seen has, and before has not.
func (r *Runner) logNews(before, seen model.Observation) {
	logger := r.node.Logger
	if !logger.IsInfo() {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(seen.Tasks)) {
		for _, event := range seen.Tasks[name].Events {
			same := func(old *api.TaskEvent) bool { return old.Time == event.Time && old.Type == event.Type }
			if old := before.Tasks[name]; event.Time <= r.restoredUntil || old != nil && slices.ContainsFunc(old.Events, same) {
				continue
			}
			logger.Info("Task event", "alloc_id", r.id, "task", name, "type", event.Type, "msg", event.DisplayMessage, "failed", event.FailsTask)
		}
	}
	if seen.Status != before.Status || seen.WaitingFor != before.WaitingFor {
		logger.Debug("allocation status", "alloc_id", r.id, "job", r.input.Alloc.JobID, "status", seen.Status, "waiting_for", seen.WaitingFor)
	}
}
