package view

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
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
	spec.NomadTokenID = &job.TokenID
	spec.CreateIndex, spec.ModifyIndex, spec.JobModifyIndex = &job.CreateIndex, &job.ModifyIndex, &job.JobModifyIndex

	shown := withZeros(&spec)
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
