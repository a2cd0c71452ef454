package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/model"
	"github.com/drover/drover/nomad/state"
)

// Job is the latest version of a job.
type Job struct {
	*api.Job
	// WaitingFor completes the sentence "Waiting for ...".
	WaitingFor string
}

// NewJob shows the latest version of a job.
func NewJob(v *state.View, job *model.Job) Job {
	return Job{NewJobVersion(v, job), jobWaitsFor(v, job)}
}

// NewJobVersion shows any version of a job, with the job's present status.
func NewJobVersion(v *state.View, job *model.Job) *api.Job {
	spec := *job.Spec
	spec.Update = cmp.Or(spec.Update, &api.UpdateStrategy{})
	spec.Stop, spec.Stable, spec.Status = &job.Stop, &job.Stable, new(jobStatus(v, job))
	spec.Version, spec.VersionTag, spec.SubmitTime = &job.Version, job.Tag, new(unixNano(job.SubmitTime))
	spec.CreateIndex, spec.ModifyIndex, spec.JobModifyIndex = &job.CreateIndex, &job.ModifyIndex, &job.JobModifyIndex

	shown := zeroed(&spec)
	for _, group := range shown.TaskGroups {
		if d := group.Disconnect; d != nil && d.StopOnClientAfter != nil {
			d.StopOnClientAfter = orNull(*d.StopOnClientAfter)
		}
		if group.Scaling != nil {
			group.Scaling = scalingPolicy(job, group)
		}
	}
	return shown
}

func jobStatus(v *state.View, job *model.Job) string {
	if summary := v.JobSummary(job.JobKey); summary != nil && summary.CreateIndex == job.CreateIndex {
		return summary.Status
	}
	return model.JobDead
}

// JobStub is a job in a list.
type JobStub struct {
	api.JobListStub
	NodePool    string
	Multiregion *api.Multiregion
}

// NewJobStub shows a job in a list.
func NewJobStub(v *state.View, job *model.Job, withMeta bool) JobStub {
	summary := v.JobSummary(job.JobKey)
	parent, _ := job.Parent()
	stub := JobStub{NodePool: *job.Spec.NodePool, JobListStub: api.JobListStub{
		ID:               job.ID,
		ParentID:         parent.ID,
		Name:             *job.Spec.Name,
		Namespace:        job.Namespace,
		Datacenters:      job.Spec.Datacenters,
		Type:             job.Type(),
		Priority:         job.Priority(),
		Periodic:         job.Spec.Periodic != nil,
		ParameterizedJob: job.IsParameterized(),
		Stop:             job.Stop,
		Status:           summary.Status,
		JobSummary:       NewJobSummary(summary),
		CreateIndex:      job.CreateIndex,
		ModifyIndex:      job.ModifyIndex,
		JobModifyIndex:   job.JobModifyIndex,
		SubmitTime:       unixNano(job.SubmitTime),
	}}
	if withMeta {
		stub.Meta = job.Spec.Meta
	}
	return stub
}

// NewJobSummary shows a job's counts.
func NewJobSummary(summary *model.JobSummary) *api.JobSummary {
	return &api.JobSummary{
		JobID:       summary.ID,
		Namespace:   summary.Namespace,
		Summary:     summary.Groups,
		Children:    &summary.Children,
		CreateIndex: summary.CreateIndex,
		ModifyIndex: summary.ModifyIndex,
	}
}

// JobSubmission is the text that a version was parsed from.
type JobSubmission struct {
	api.JobSubmission
	JobID          string
	Namespace      string
	Version        uint64
	JobModifyIndex uint64
}

// NewJobSubmission shows a job's source.
func NewJobSubmission(source *model.JobSource) JobSubmission {
	shown := JobSubmission{source.Submission, source.ID, source.Namespace, source.Version, source.JobModifyIndex}
	if len(shown.VariableFlags) == 0 {
		shown.VariableFlags = nil
	}
	return shown
}

// jobWaitsFor names the first obstacle: what is stopping, then what has no
// place, what is placed but held, and what is due later. It reads allocations
// and evaluations only when the summary says that there is something to find.
func jobWaitsFor(v *state.View, job *model.Job) string {
	summary := v.JobSummary(job.JobKey)
	unsettled := summary.Stopping
	for _, group := range summary.Groups {
		unsettled += group.Starting + group.Unknown
	}
	var stopping, held []*model.Allocation
	if unsettled > 0 {
		for _, alloc := range v.AllocsByJob(job.JobKey) {
			switch {
			case alloc.WaitingFor() == "":
			case alloc.Wanted():
				held = append(held, alloc)
			default:
				stopping = append(stopping, alloc)
			}
		}
	}
	var blocked, due string
	if summary.OpenEvals > 0 {
		blocked, due = evalsWaitFor(v.EvalsByJob(job.JobKey))
	}
	return cmp.Or(allocsWaitFor(stopping, "stopping"), blocked, allocsWaitFor(held, "waiting"), due)
}

func allocsWaitFor(allocs []*model.Allocation, doing string) string {
	if len(allocs) == 0 {
		return ""
	}
	which := "allocation " + model.ShortID(allocs[0].ID)
	if len(allocs) > 1 {
		which += fmt.Sprintf(" and %d more %s", len(allocs)-1, doing)
	}
	return fmt.Sprintf("%s (%s)", allocs[0].WaitingFor(), which)
}

func evalsWaitFor(evals []*model.Evaluation) (blocked, due string) {
	var next *model.Evaluation
	for _, eval := range evals {
		switch {
		case eval.Status == api.EvalStatusBlocked:
			blocked = placementWaitsFor(eval)
		case eval.Status == api.EvalStatusPending && (next == nil || eval.WaitUntil.Before(next.WaitUntil)):
			next = eval
		}
	}
	switch {
	case next == nil:
		return blocked, ""
	case next.WaitUntil.IsZero():
		return blocked, "the scheduler to take up evaluation " + model.ShortID(next.ID)
	case next.TriggeredBy == model.TriggerDisconnectTimeout:
		return blocked, "a disconnected node, until " + next.WaitUntil.UTC().Format(time.RFC3339)
	}
	return blocked, "the reschedule delay, which ends at " + next.WaitUntil.UTC().Format(time.RFC3339)
}

func placementWaitsFor(eval *model.Evaluation) string {
	if len(eval.FailedTGAllocs) == 0 {
		return "a node with room"
	}
	group := firstKey(eval.FailedTGAllocs)
	reason := "no node is eligible"
	switch metric := eval.FailedTGAllocs[group]; {
	case len(metric.DimensionExhausted) > 0:
		reason = firstKey(metric.DimensionExhausted) + " exhausted"
	case len(metric.ConstraintFiltered) > 0:
		reason = "ruled out by " + firstKey(metric.ConstraintFiltered)
	}
	return fmt.Sprintf("a node that can take group %q (%s)", group, reason)
}

func firstKey[V any](m map[string]V) string { return slices.Min(slices.Collect(maps.Keys(m))) }
