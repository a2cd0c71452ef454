// Package model holds the stored objects, their predicates, the raft commands
// and the messages between nodes and servers. It does no I/O.
//
// A stored object is never changed in place: writers copy it first, so readers
// may keep and share what they were given. Fields are only ever added, since
// their JSON is the disk format.
package model

import (
	"time"

	"github.com/hashicorp/nomad/api"
)

// Job statuses, as the API reports them.
const (
	JobPending = "pending"
	JobRunning = "running"
	JobDead    = "dead"
)

// JobKey names a job.
type JobKey struct {
	Namespace string
	ID        string
}

func (k JobKey) String() string { return k.ID + "@" + k.Namespace }

// Job is one version of a job.
type Job struct {
	JobKey

	// Spec is what admission returned, without Stop.
	Spec *api.Job
	// SpecHash tells a changed job from one that was submitted again.
	SpecHash string

	Version    uint64
	Stop       bool
	Stable     bool
	Tag        *api.JobVersionTag `json:",omitempty"`
	SubmitTime time.Time
	// TokenID is the accessor of the ACL token that submitted the job.
	TokenID string `json:",omitempty"`

	// CreateIndex tells a job from a purged one of the same name.
	CreateIndex uint64
	// RunIndex is when the job was created or last started after a stop.
	// Allocations from before it have no bearing on what should run now.
	RunIndex uint64
	// JobModifyIndex is when this version was written.
	JobModifyIndex uint64
	ModifyIndex    uint64
}

// Type is one of the api.JobType constants.
func (j *Job) Type() string { return *j.Spec.Type }

// Priority orders evaluations and decides preemption.
func (j *Job) Priority() int { return *j.Spec.Priority }

// RunsToCompletion reports whether a task that exits with 0 is finished.
func (j *Job) RunsToCompletion() bool {
	return j.Type() == api.JobTypeBatch || j.Type() == api.JobTypeSysbatch
}

// RunsOnEveryNode reports whether the job is placed per node, not by count.
func (j *Job) RunsOnEveryNode() bool {
	return j.Type() == api.JobTypeSystem || j.Type() == api.JobTypeSysbatch
}

// IsParameterized reports whether the job is a pattern for dispatched jobs.
func (j *Job) IsParameterized() bool {
	return j.Spec.ParameterizedJob != nil && !j.Spec.Dispatched
}

// IsPeriodic reports whether the job launches children on a schedule.
func (j *Job) IsPeriodic() bool {
	return j.Spec.Periodic != nil && !j.IsParameterized()
}

// IsParent reports whether the job only launches children and is never placed.
func (j *Job) IsParent() bool { return j.IsParameterized() || j.IsPeriodic() }

// Parent names the job that launched this one, if any.
func (j *Job) Parent() (JobKey, bool) {
	if id := j.Spec.ParentID; id != nil && *id != "" {
		return JobKey{j.Namespace, *id}, true
	}
	return JobKey{}, false
}

// Group returns the named task group, or nil.
func (j *Job) Group(name string) *api.TaskGroup {
	return j.Spec.LookupTaskGroup(name)
}

// JobSummary is what a job's allocations, evaluations and children add up to.
// The state store keeps it in step with every write.
type JobSummary struct {
	JobKey
	Status   string
	Groups   map[string]api.TaskGroupSummary
	Children api.JobChildrenSummary

	// Unreleased counts allocations that still hold resources; Stopping counts
	// those of them that are no longer wanted.
	Unreleased int
	Stopping   int
	// OpenEvals counts pending and blocked evaluations.
	OpenEvals int

	CreateIndex uint64
	ModifyIndex uint64
}

// JobSource is the text that a version of a job was parsed from.
type JobSource struct {
	JobKey
	Version        uint64
	JobModifyIndex uint64
	Submission     api.JobSubmission
	ModifyIndex    uint64
}

// JobActivity is what happened to a job apart from new versions.
type JobActivity struct {
	JobKey
	// LastLaunch is the latest launch of a periodic job, or when its schedule began.
	LastLaunch time.Time `json:",omitzero"`
	// ScalingEvents are kept per group, newest first.
	ScalingEvents map[string][]api.ScalingEvent `json:",omitempty"`
	ModifyIndex   uint64
}
