package model

// Plan is what the scheduler decided for one job. The state store applies it
// whole, in the order of these fields, or not at all: it refuses a plan whose
// job has changed since, or that places on a node which is no longer
// schedulable. The evaluations then stay open and are planned again.
type Plan struct {
	Job JobKey
	// JobModifyIndex is the version that the plan was made for; 0 if purged.
	JobModifyIndex uint64

	// EndDeployments ends those of the deployments that are still active.
	EndDeployments []DeploymentEnd `json:",omitempty"`
	// Deployment is created, or, if it exists, gains the groups that it lacks and
	// each group's DesiredTotal and DesiredCanaries.
	Deployment *Deployment `json:",omitempty"`

	// Stop may name allocations of other jobs, which are then evaluated.
	Stop []AllocStop `json:",omitempty"`
	// Update moves running allocations to this version of the job.
	Update []AllocUpdate `json:",omitempty"`
	// Followups tie allocations to the delayed evaluation that will deal with them.
	Followups []AllocFollowup `json:",omitempty"`
	// Place creates allocations. The state store sets their indexes and times,
	// and Next on each one's Previous. An allocation's JobModifyIndex names
	// this version of the job, a stored one, or that of its Previous.
	Place []*Allocation `json:",omitempty"`

	// Evals are written as given: those that the plan answers, with their
	// results, and new blocked or delayed ones.
	Evals []*Evaluation `json:",omitempty"`
	// Queued, if not nil, counts per group the allocations that found no node.
	Queued map[string]int
}

// DeploymentEnd gives a deployment its final status.
type DeploymentEnd struct {
	ID          string
	Status      string
	Description string
}

// AllocStop makes an allocation unwanted.
type AllocStop struct {
	ID          string
	Description string
	// Lost frees the allocation's resources without its node's confirmation.
	Lost bool `json:",omitempty"`
	// PreemptedBy names the allocation that evicts this one.
	PreemptedBy string `json:",omitempty"`
}

// AllocUpdate is an in-place update.
type AllocUpdate struct {
	ID           string
	EvalID       string
	DeploymentID string `json:",omitempty"`
}

// AllocFollowup sets an allocation's FollowupEvalID.
type AllocFollowup struct {
	ID     string
	EvalID string
}
