package lifecycle

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// StartedBefore reports whether the servers have heard of a start of one of the allocation's tasks.
func StartedBefore(alloc *model.Allocation) bool {
	for _, reported := range alloc.Observed.Tasks {
		if !reported.StartedAt.IsZero() {
			return true
		}
	}
	return false
}

// Adopt returns the state of an allocation that has run on this node, which has no record of it. It goes by
// what the servers last heard, and by the attempt of each task that the drivers know of.
//
// Batch work goes on, so that it does not run twice. A service is stopped and replaced, since
// nothing would renew its tokens or follow its templates, unless runsOn is set.
func Adopt(alloc *model.Allocation, attempts map[string]int, runsOn bool, now time.Time) *State {
	s := New(alloc, now)
	if health := alloc.Observed.Health; health != nil {
		s.Health, s.HealthWindow = new(*health), &HealthWindow{DeploymentID: health.DeploymentID, Since: now}
	}
	isBatch, found := alloc.Job.RunsToCompletion(), len(attempts) > 0
	for name, t := range s.Tasks {
		reported := alloc.Observed.Tasks[name]
		if reported == nil {
			reported = new(api.TaskState)
		}
		t.Restarts, t.LastRestart, t.Failures = reported.Restarts, reported.LastRestart, int(reported.Restarts)
		t.StartedAt, t.Ran = reported.StartedAt, !reported.StartedAt.IsZero()
		text := "The node has no record of this allocation, and found none of its tasks"
		if found {
			text = "The node had lost its record of this allocation, and found its tasks by inspection"
		}
		t.record(now, Event{Type: EventRecordLost, Text: text})
		switch {
		case attempts[name] > 0:
			// An inspection tells whether it still runs, and since when.
			t.Phase, t.Attempt, t.Admitted = Starting, attempts[name], true
		case reported.State == model.TaskDead:
			t.Failed = reported.Failed
			t.finish(reported.FinishedAt)
		case !found:
			t.Failed = isBatch && alloc.Wanted()
			t.finish(now)
		case reported.State == model.TaskRunning:
			// It has ended since, and nobody knows how.
			t.Phase, t.Attempt, t.Admitted = Running, 1, true
		}
	}
	if !found || !isBatch && !runsOn {
		s.EndingSince, s.Stopped = now, !isBatch
	}
	return s
}

// AssumeHeld has an adopted allocation give back, when it ends, whatever it may have acquired.
func (s *State) AssumeHeld(resources []Resource) {
	s.Began, s.Adopted = true, true
	for _, resource := range resources {
		s.Held = append(s.Held, resource.ID)
	}
}
