package runner

import (
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/model"
)

// logChanges logs the task events and the status that are new in seen. Events up to
// restoredUntil were logged by an earlier run of the agent.
func logChanges(logger hclog.Logger, alloc *model.Allocation, restoredUntil int64, before, seen model.Observation) {
	if !logger.IsInfo() {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(seen.Tasks)) {
		for _, event := range seen.Tasks[name].Events {
			same := func(old *api.TaskEvent) bool { return old.Time == event.Time && old.Type == event.Type }
			if old := before.Tasks[name]; event.Time <= restoredUntil || old != nil && slices.ContainsFunc(old.Events, same) {
				continue
			}
			logger.Info("Task event", "alloc_id", alloc.ID, "task", name, "type", event.Type, "msg", event.DisplayMessage, "failed", event.FailsTask)
		}
	}
	if seen.Status != before.Status || seen.WaitingFor != before.WaitingFor {
		logger.Debug("allocation status", "alloc_id", alloc.ID, "job", alloc.JobID, "status", seen.Status, "waiting_for", seen.WaitingFor)
	}
}
