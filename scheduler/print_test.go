package scheduler_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/scheduler"
)

func when(condition bool, format string, args ...any) string {
	if !condition {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func (w *world) printPlan(view *state.View, plan *model.Plan) {
	job := plan.Job.ID
	for _, end := range plan.EndDeployments {
		w.printf("%s: deployment v%d %s", job, view.Deployment(end.ID).JobVersion, end.Status)
	}
	if d := plan.Deployment; d != nil {
		for _, name := range slices.Sorted(maps.Keys(d.Groups)) {
			group := d.Groups[name]
			w.printf("%s: deploy v%d %s total=%d%s", job, d.JobVersion, name, group.DesiredTotal,
				when(group.DesiredCanaries > 0, " canaries=%d", group.DesiredCanaries))
		}
	}
	for _, stop := range plan.Stop {
		if stop.PreemptedBy != "" {
			w.printf("%s: evict %s for %s", job, w.nameOf(stop.ID), w.nameOf(stop.PreemptedBy))
		} else {
			w.printf("%s: stop %s%s (%s)", job, w.nameOf(stop.ID), when(stop.Lost, " as lost"), stop.Description)
		}
	}
	for _, update := range plan.Update {
		w.printf("%s: update %s in place", job, w.nameOf(update.ID))
	}
	for _, alloc := range plan.Place {
		w.printf("%s: place %s %s[%d] v%d on %s%s", job, w.nameOf(alloc.ID), alloc.GroupName, alloc.Index, alloc.Job.Version, alloc.NodeID, w.details(alloc))
	}
	w.printEvals(view, plan)
}

func (w *world) details(alloc *model.Allocation) string {
	var awaits []string
	for _, id := range w.allocIDs {
		if slices.Contains(alloc.Awaits, id) {
			awaits = append(awaits, w.nameOf(id))
		}
	}
	text := when(alloc.Canary, " canary") +
		when(alloc.Previous != "", " previous=%s", w.nameOf(alloc.Previous)) +
		when(len(awaits) > 0, " awaits=%s", strings.Join(awaits, ","))
	for _, port := range alloc.Resources.Ports {
		text += fmt.Sprintf(" %s=%s:%d", port.Label, port.HostIP, port.Value)
	}
	for _, name := range slices.Sorted(maps.Keys(alloc.Resources.Tasks)) {
		cores := alloc.Resources.Tasks[name].Cores
		text += when(name != "t" && len(cores) > 0, " %s=%v", name, cores)
	}
	peak := alloc.Resources.Peak
	text += when(peak != model.Peak{}, " peak=%dMHz,%dMB", peak.CPU, peak.MemoryMB)
	task := alloc.Resources.Tasks["t"]
	return text + when(len(task.Cores) > 0, " cores=%v cpu=%d", task.Cores, task.CPU) + when(task.MemoryMaxMB != 0, " memory_max=%d", task.MemoryMaxMB)
}

// printEvals leaves out evaluations that simply complete.
func (w *world) printEvals(view *state.View, plan *model.Plan) {
	job := plan.Job.ID
	for _, eval := range plan.Evals {
		stored := view.Eval(eval.ID)
		switch {
		case eval.Status == api.EvalStatusBlocked:
			w.printFailures(job+": blocked", eval.FailedTGAllocs)
		case eval.Status == api.EvalStatusPending:
			w.printf("%s: %s in %v", job, eval.TriggeredBy, eval.WaitUntil.Sub(w.now))
		case stored != nil && stored.Status == api.EvalStatusBlocked:
			w.printf("%s: no longer blocked", job)
		case eval.Status == api.EvalStatusCancelled:
			w.printf("%s: %s canceled", job, eval.TriggeredBy)
		case eval.BlockedEval == "" && eval.TriggeredBy == model.TriggerJobRegister:
			w.printFailures(job+": failed", eval.FailedTGAllocs)
		}
	}
}

func (w *world) printFailures(prefix string, failures map[string]*api.AllocationMetric) {
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		metric := failures[name]
		text := fmt.Sprintf("%s %s x%d:", prefix, name, metric.CoalescedFailures+1) + when(metric.NodesEvaluated == 0, " no nodes")
		for _, reasons := range []map[string]int{metric.ConstraintFiltered, metric.DimensionExhausted} {
			for _, reason := range slices.Sorted(maps.Keys(reasons)) {
				text += fmt.Sprintf(" [%s]=%d", reason, reasons[reason])
			}
		}
		w.printf("%s", text)
	}
}

func (w *world) printPreview(result *scheduler.PreviewResult) {
	for _, name := range slices.Sorted(maps.Keys(result.Annotations.DesiredTGUpdates)) {
		encoded, err := json.Marshal(result.Annotations.DesiredTGUpdates[name])
		must.NoError(w.t, err)
		var counts map[string]int
		must.NoError(w.t, json.Unmarshal(encoded, &counts))
		text := name + ":"
		for _, kind := range slices.Sorted(maps.Keys(counts)) {
			text += when(counts[kind] > 0, " %s=%d", kind, counts[kind])
		}
		w.printf("%s", text)
	}
	for _, stub := range result.Annotations.PreemptedAllocs {
		w.printf("would evict %s", w.nameOf(stub.ID))
	}
	w.printFailures("would fail", result.FailedTGAllocs)
	for _, eval := range result.CreatedEvals {
		w.printf("would create a %s evaluation", eval.Status)
	}
}
