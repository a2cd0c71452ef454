package view

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/credentials"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// WithoutCredentials returns a copy of a job, to be shown to a caller who may not submit it.
func WithoutCredentials(job *model.Job) *model.Job {
	hidden := job.Clone()
	hidden.Spec = credentials.Hide(job.Spec)
	return hidden
}

// NewJobWithoutCredentials shows a job that is embedded in an event or an
// allocation. Those are never submitted again, so no caller needs the credentials there.
func NewJobWithoutCredentials(v *state.View, job *model.Job) *api.Job {
	return NewJobVersion(v, WithoutCredentials(job))
}
