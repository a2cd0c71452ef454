// Package model holds the stored objects, their predicates and the raft commands
// that change them. It does no I/O.
//
// A stored object is never changed in place: writers copy it first, so readers
// may keep and share what they were given. Fields are only ever added, since
// their JSON is the disk format.
package model

import (
	"sync/atomic"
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

	// Spec is what admission returned, without Stop. It is the form that is stored
	// and served; logic reads the job's methods and Groups instead. It must not be
	// changed in place once one of those has been called.
	Spec *api.Job
	// SpecHash is equal for equal specs, so that resubmitting a job adds no version.
	SpecHash string

	Version    uint64
	Stop       bool
	Stable     bool
	Tag        *api.JobVersionTag `json:",omitempty"`
	SubmitTime time.Time
	// TokenID is the accessor of the ACL token that submitted the job.
	TokenID string `json:",omitempty"`

	// ScalingIDs has, by group, the IDs that upstream gave scaling policies. Other IDs are derived.
	ScalingIDs map[string]string `json:",omitzero" since:"2"`

	// CreateIndex distinguishes the job from a purged one of the same name.
	CreateIndex uint64
	// RunIndex is when the job was created or last started after a stop.
	// The scheduler ignores older allocations, except to wait for their release.
	RunIndex uint64
	// JobModifyIndex is when this version was written.
	JobModifyIndex uint64
	ModifyIndex    uint64

	cache atomic.Pointer[compiledJob]
}

// Clone returns a shallow copy whose fields may be set. It is the only safe way
// to copy a Job that others can read, since a reader may be filling its cache.
func (j *Job) Clone() *Job {
	clone := &Job{
		JobKey: j.JobKey, Spec: j.Spec, SpecHash: j.SpecHash,
		Version: j.Version, Stop: j.Stop, Stable: j.Stable, Tag: j.Tag, SubmitTime: j.SubmitTime, TokenID: j.TokenID, ScalingIDs: j.ScalingIDs,
		CreateIndex: j.CreateIndex, RunIndex: j.RunIndex, JobModifyIndex: j.JobModifyIndex, ModifyIndex: j.ModifyIndex,
	}
	clone.cache.Store(j.cache.Load())
	return clone
}

// Type is one of the api.JobType constants.
func (j *Job) Type() string { return j.compiled().jobType }

// Priority orders evaluations and decides preemption.
func (j *Job) Priority() int { return j.compiled().priority }

// NodePool names the pool whose nodes may run the job.
func (j *Job) NodePool() string { return j.compiled().nodePool }

// Datacenters are patterns for the datacenters in which the job may run.
func (j *Job) Datacenters() []string { return j.compiled().datacenters }

// RunsToCompletion reports whether a task that exits with 0 is finished.
func (j *Job) RunsToCompletion() bool {
	return j.Type() == api.JobTypeBatch || j.Type() == api.JobTypeSysbatch
}

// RunsOnEveryNode reports whether the job is placed per node, not by count.
func (j *Job) RunsOnEveryNode() bool {
	return j.Type() == api.JobTypeSystem || j.Type() == api.JobTypeSysbatch
}

// Parameters says what a dispatch must and may supply. It is nil unless the job
// is parameterized, which the jobs dispatched from it are not.
func (j *Job) Parameters() *api.ParameterizedJobConfig { return j.compiled().parameters }

// IsParameterized reports whether the job is a template for dispatched jobs.
func (j *Job) IsParameterized() bool { return j.Parameters() != nil }

// DispatchToken is the idempotency token with which the job was dispatched, or "".
func (j *Job) DispatchToken() string { return j.compiled().dispatchToken }

// Periodic is a job's `periodic` block.
type Periodic struct {
	Enabled bool
	Crons   []string
	// TimeZone is empty for UTC.
	TimeZone        string
	ProhibitOverlap bool
}

// Periodic is nil if the job has no such block. A parameterized job may have
// one, which takes effect only in the jobs dispatched from it.
func (j *Job) Periodic() *Periodic { return j.compiled().periodic }

// IsPeriodic reports whether the job launches children on a schedule.
func (j *Job) IsPeriodic() bool { return j.Periodic() != nil && !j.IsParameterized() }

// IsParent reports whether the job only launches children and is never placed.
func (j *Job) IsParent() bool { return j.IsParameterized() || j.IsPeriodic() }

// Parent names the job that launched this one, if any.
func (j *Job) Parent() (JobKey, bool) {
	if id := j.compiled().parentID; id != "" {
		return JobKey{j.Namespace, id}, true
	}
	return JobKey{}, false
}

// ChildSpec returns a copy of the spec for a job that this one launches, whose
// ID is this one's with the suffix.
func (j *Job) ChildSpec(suffix string) *api.Job {
	child, id := Copy(j.Spec), j.ID+suffix
	child.ID, child.Name, child.ParentID = &id, &id, new(j.ID)
	child.DispatchIdempotencyToken = nil
	return child
}

// Groups returns the task groups in the order of the spec.
func (j *Job) Groups() []*Group { return j.compiled().groups }

// Group returns the named task group, or nil. It takes constant time.
func (j *Job) Group(name string) *Group {
	job := j.compiled()
	if len(job.groups) == 1 && job.groups[0].Name == name {
		return job.groups[0]
	}
	return job.groupByName[name]
}

// JobSummary counts a job's allocations, evaluations and children.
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

// JobActivity records a job's periodic launches and scaling events.
type JobActivity struct {
	JobKey
	// LastLaunch is the latest launch of a periodic job, or when its schedule began.
	LastLaunch time.Time `json:",omitzero"`
	// ScalingEvents are kept per group, newest first.
	ScalingEvents map[string][]api.ScalingEvent `json:",omitempty"`
	ModifyIndex   uint64
}

// VersionKey names one version of a job, also among purged jobs of that name.
type VersionKey struct {
	JobKey
	JobModifyIndex uint64
}

// VersionKey names this version.
func (j *Job) VersionKey() VersionKey { return VersionKey{j.JobKey, j.JobModifyIndex} }
