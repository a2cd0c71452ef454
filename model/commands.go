package model

import (
	"time"

	"github.com/hashicorp/nomad/api"
)

// RegisterJob stores a new version of a job, unless it is unchanged, and
// evaluates it.
type RegisterJob struct {
	command
	Spec     *api.Job
	SpecHash string
	Stop     bool               `json:",omitempty"`
	Stable   bool               `json:",omitempty"`
	Source   *api.JobSubmission `json:",omitempty"`
	TokenID  string             `json:",omitempty"`
	// SourceVersion names an older version whose source also stands for this one.
	SourceVersion *uint64 `json:",omitempty"`
	// EnforceIndex, if set, must be the job's JobModifyIndex, or 0 for a new job.
	EnforceIndex *uint64 `json:",omitempty"`
	// KeepVersions is how many untagged versions of the job stay stored.
	KeepVersions int

	Trigger      string
	EvalPriority int `json:",omitempty"`
	// Scaling records that this version comes from a scaling request.
	Scaling *RecordScaling `json:",omitempty"`
	// Launch is the scheduled time of a periodic job's child.
	Launch time.Time `json:",omitzero"`
}

// StopJob makes every allocation of a job unwanted. They hold their resources
// until they are released, also after a purge.
type StopJob struct {
	command
	Job             JobKey
	Purge           bool `json:",omitempty"`
	NoShutdownDelay bool `json:",omitempty"`
	EvalPriority    int  `json:",omitempty"`
	KeepVersions    int
}

// EvaluateJob creates an evaluation.
type EvaluateJob struct {
	command
	Job             JobKey
	ForceReschedule bool `json:",omitempty"`
}

// MarkJobStable sets whether a version is one to revert to.
type MarkJobStable struct {
	command
	Job     JobKey
	Version uint64
	Stable  bool
}

// TagJobVersion names a version, which keeps it stored, or removes the name.
type TagJobVersion struct {
	command
	Job         JobKey
	Name        string
	Description string `json:",omitempty"`
	// Version is nil for the latest.
	Version *uint64 `json:",omitempty"`
	Remove  bool    `json:",omitempty"`
	// Past, if set, is added to a stopped job's history, and gets the name.
	Past *PastVersion `json:",omitzero" since:"2"`
}

// A PastVersion is one that a job had in another cluster.
type PastVersion struct {
	Spec       *api.Job
	SpecHash   string
	Stop       bool               `json:",omitempty"`
	Source     *api.JobSubmission `json:",omitempty"`
	TaggedTime int64              `json:",omitempty"`
}

// RecordScaling adds a scaling event to a group.
type RecordScaling struct {
	command
	Job   JobKey
	Group string
	Event api.ScalingEvent
}

// CommitPlans applies each plan that is not out of date.
type CommitPlans struct {
	command
	Plans []*Plan
}

// TransitionAllocs adds a transition to allocations and evaluates their jobs.
type TransitionAllocs struct {
	command
	AllocIDs   []string
	Transition Transition
	Trigger    string
}

// ReportAllocs stores a node's observations.
type ReportAllocs struct {
	command
	NodeID string
	Allocs map[string]Observation
	// Others arrived at about the same time, and share the entry.
	Others []*ReportAllocs `json:",omitempty"`
}

// RegisterNode stores a node's facts and marks it ready.
type RegisterNode struct {
	command
	Facts      NodeFacts
	SecretHash string
}

// ExpireNodes records missed heartbeats. The nodes' allocations become lost, or
// disconnected where their group allows it.
type ExpireNodes struct {
	command
	NodeIDs []string
}

// EvaluateNode evaluates the system jobs and every job on the node.
type EvaluateNode struct {
	command
	NodeID string
}

// PurgeNode forgets a node; its allocations become lost.
type PurgeNode struct {
	command
	NodeID string
}

// SetNodeEligibility opens or closes a node to new allocations.
type SetNodeEligibility struct {
	command
	NodeID   string
	Eligible bool
}

// SetNodeDrain starts or changes a drain, or cancels it if Spec is nil.
type SetNodeDrain struct {
	command
	NodeID       string
	Spec         *api.DrainSpec    `json:",omitempty"`
	MarkEligible bool              `json:",omitempty"`
	Meta         map[string]string `json:",omitempty"`
	// BySelf marks the node's own request, which yields to a drain that is under way.
	BySelf bool `json:",omitempty"`
	// TokenID is the accessor of the ACL token that asked.
	TokenID string `json:",omitempty"`
}

// FinishDrain completes the drain that began at StartedAt, if it still runs.
type FinishDrain struct {
	command
	NodeID    string
	StartedAt time.Time
}

// SetDeploymentStatus pauses, resumes or ends an active deployment. Success
// makes its job version stable.
type SetDeploymentStatus struct {
	command
	ID          string
	Status      string
	Description string
	// Revert, if set, is registered in the same write.
	Revert *RegisterJob `json:",omitempty"`
}

// PromoteDeployment promotes the canaries of the named groups, or of all.
type PromoteDeployment struct {
	command
	ID     string
	Groups []string `json:",omitempty"`
}

// SetAllocHealth records an operator's verdicts on a deployment's allocations.
type SetAllocHealth struct {
	command
	DeploymentID string
	Healthy      map[string]bool
}

// Collect deletes objects that have ended. It skips any that is in use again.
type Collect struct {
	command
	Allocs      []string `json:",omitempty"`
	Evals       []string `json:",omitempty"`
	Deployments []string `json:",omitempty"`
	// Jobs are deleted only if they are still dead at this version.
	Jobs  []VersionKey `json:",omitempty"`
	Nodes []string     `json:",omitempty"`
	// OpenEvals lets an operator delete evaluations that have not ended.
	OpenEvals bool `json:",omitempty"`
}

// PutNamespace creates or updates a namespace.
type PutNamespace struct {
	command
	Namespace api.Namespace
}

// DeleteNamespace deletes a namespace whose jobs are all dead.
type DeleteNamespace struct {
	command
	Name string
}

// PutNodePool creates or updates a node pool.
type PutNodePool struct {
	command
	Pool api.NodePool
}

// DeleteNodePool deletes a pool with no nodes and no live jobs.
type DeleteNodePool struct {
	command
	Name string
}

// Settings are the cluster-wide choices of its operators.
type Settings struct {
	ClusterID string
	// Version is 0 until it is first raised; see View.ClusterVersion.
	Version   ClusterVersion `json:",omitzero" since:"2"`
	Scheduler api.SchedulerConfiguration
	Autopilot api.AutopilotConfiguration
	// Takeover is set in a cluster that was taken over from upstream in place.
	Takeover *Takeover `json:",omitzero" since:"2"`
}

// Takeover is how a cluster came from upstream.
type Takeover struct {
	// ID and Time are those of the run of "migrate takeover".
	ID   string
	Time time.Time
	// Index is that of upstream's last write.
	Index uint64
	// Servers has the names of upstream's servers, by their IDs.
	Servers map[string]string
}

// Inherited reports whether upstream placed the allocation. The takeover may be nil.
func (t *Takeover) Inherited(alloc *Allocation) bool { return t != nil && alloc.CreateIndex <= t.Index }

// InitCluster gives a new cluster its settings, default namespace and built-in
// pools. It does nothing to one that has them.
type InitCluster struct {
	command
	Scheduler api.SchedulerConfiguration
	Autopilot api.AutopilotConfiguration
}

// SetSchedulerConfig replaces the scheduler's settings.
type SetSchedulerConfig struct {
	command
	Config api.SchedulerConfiguration
	// CheckIndex, if set, must be the present ModifyIndex.
	CheckIndex *uint64 `json:",omitempty"`
}

// SetAutopilotConfig replaces autopilot's settings.
type SetAutopilotConfig struct {
	command
	Config     api.AutopilotConfiguration
	CheckIndex *uint64 `json:",omitempty"`
}
