package state

import (
	"maps"
	"reflect"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// CountSummary adds a job's summary up from scratch, apart from its Queued
// counts, status and indexes. Writes keep the stored summary equal to it.
func (v *View) CountSummary(job *model.Job) *model.JobSummary {
	summary := &model.JobSummary{JobKey: job.JobKey, Groups: map[string]api.TaskGroupSummary{}, CreateIndex: job.CreateIndex}
	for _, alloc := range v.AllocsByJob(job.JobKey) {
		countAlloc(summary, alloc, +1)
	}
	for _, eval := range v.EvalsByJob(job.JobKey) {
		countEval(summary, eval, +1)
	}
	for _, child := range v.Children(job.JobKey) {
		countChild(summary, v.JobSummary(child.JobKey), +1)
	}
	return summary
}

// summary returns a job's summary for this write to change, or nil if the job
// is purged. The job's status is worked out again at commit.
func (w *write) summary(k model.JobKey) *model.JobSummary {
	summary, known := w.summaries[k]
	if !known {
		if stored := w.JobSummary(k); stored != nil {
			summary = edit(stored)
			summary.Groups = maps.Clone(stored.Groups)
		}
		w.summaries[k] = summary
	}
	return summary
}

func countAlloc(summary *model.JobSummary, alloc *model.Allocation, by int) {
	if summary == nil || alloc == nil || alloc.Job.CreateIndex != summary.CreateIndex {
		return
	}
	group := summary.Groups[alloc.GroupName]
	switch alloc.ClientStatus() {
	case api.AllocClientStatusPending:
		group.Starting += by
	case api.AllocClientStatusRunning:
		group.Running += by
	case api.AllocClientStatusComplete:
		group.Complete += by
	case api.AllocClientStatusFailed:
		group.Failed += by
	case api.AllocClientStatusLost:
		group.Lost += by
	case api.AllocClientStatusUnknown:
		group.Unknown += by
	}
	summary.Groups[alloc.GroupName] = group
	if !alloc.Released() {
		summary.Unreleased += by
		if !alloc.Wanted() {
			summary.Stopping += by
		}
	}
}

func countEval(summary *model.JobSummary, eval *model.Evaluation, by int) {
	if summary != nil && eval != nil && model.EvalIsOpen(eval) {
		summary.OpenEvals += by
	}
}

func countChild(parent, child *model.JobSummary, by int64) {
	if parent == nil || child == nil {
		return
	}
	switch child.Status {
	case model.JobPending:
		parent.Children.Pending += by
	case model.JobRunning:
		parent.Children.Running += by
	case model.JobDead:
		parent.Children.Dead += by
	}
}

func (w *write) setQueued(k model.JobKey, queued map[string]int) {
	summary := w.summary(k)
	if summary == nil {
		return
	}
	for name, group := range summary.Groups {
		group.Queued = queued[name]
		summary.Groups[name] = group
	}
}

func jobStatus(job *model.Job, summary *model.JobSummary) string {
	switch {
	case summary.Unreleased > 0:
		return model.JobRunning
	case job.Stop:
		return model.JobDead
	case job.IsParent(), job.Type() == api.JobTypeSystem:
		return model.JobRunning
	case summary.OpenEvals > 0:
		return model.JobPending
	}
	return model.JobDead
}

func storeSummaries(w *write) {
	// Storing a child's summary changes its parent's, so go on until none is left.
	for len(w.summaries) > 0 {
		for k, summary := range w.summaries {
			delete(w.summaries, k)
			if summary != nil {
				storeSummary(w, w.Job(k), summary)
			}
		}
	}
}

func storeSummary(w *write, job *model.Job, summary *model.JobSummary) {
	maps.DeleteFunc(summary.Groups, func(_ string, counts api.TaskGroupSummary) bool {
		return counts == api.TaskGroupSummary{}
	})
	for _, group := range job.Groups() {
		if _, counted := summary.Groups[group.Name]; !counted {
			summary.Groups[group.Name] = api.TaskGroupSummary{}
		}
	}
	summary.Status = jobStatus(job, summary)

	stored := w.JobSummary(job.JobKey)
	if reflect.DeepEqual(stored, summary) {
		return
	}
	summary.ModifyIndex = w.index
	summaries.Put(w.txn, summary)
	if parent, ok := job.Parent(); ok && (stored == nil || stored.Status != summary.Status) {
		countChild(w.summary(parent), stored, -1)
		countChild(w.summary(parent), summary, +1)
	}
}

func deleteSummary(w *write, job *model.Job) {
	stored := w.JobSummary(job.JobKey)
	if parent, ok := job.Parent(); ok {
		countChild(w.summary(parent), stored, -1)
	}
	summaries.Delete(w.txn, stored)
	w.summaries[job.JobKey] = nil
}
