package model

import (
	"time"

	"github.com/hashicorp/nomad/api"
)

// Descriptions of a running deployment. Tools match them.
const (
	DeploymentRunning            = "Deployment is running"
	DeploymentNeedsPromotion     = "Deployment is running but requires manual promotion"
	DeploymentNeedsAutoPromotion = "Deployment is running pending automatic promotion"
)

// Deployment follows the roll-out of one version of a job.
type Deployment struct {
	ID             string
	Namespace      string
	JobID          string
	JobVersion     uint64
	JobModifyIndex uint64
	JobCreateIndex uint64
	Groups         map[string]DeploymentGroup

	// Status is one of the api.DeploymentStatus constants.
	Status            string
	StatusDescription string

	CreateIndex uint64
	ModifyIndex uint64
	CreateTime  time.Time
	ModifyTime  time.Time
}

// DeploymentGroup is one task group's part in a deployment.
type DeploymentGroup struct {
	// The scheduler sets these.
	AutoRevert       bool
	AutoPromote      bool
	ProgressDeadline time.Duration
	DesiredCanaries  int
	DesiredTotal     int

	// The state store keeps these in step with the allocations.
	RequireProgressBy time.Time
	Promoted          bool
	PlacedCanaries    []string
	PlacedAllocs      int
	HealthyAllocs     int
	UnhealthyAllocs   int
}

// JobKey names the deployment's job.
func (d *Deployment) JobKey() JobKey { return JobKey{d.Namespace, d.JobID} }

// Active reports whether the deployment has yet to end.
func (d *Deployment) Active() bool {
	return d.Status == api.DeploymentStatusRunning || d.Status == api.DeploymentStatusPaused
}

// AwaitsPromotion reports whether the group has canaries that are not promoted.
func (g DeploymentGroup) AwaitsPromotion() bool {
	return g.DesiredCanaries > 0 && !g.Promoted
}

// RunningDescription says what a running deployment is waiting for.
func (d *Deployment) RunningDescription() string {
	description := DeploymentRunning
	for _, group := range d.Groups {
		switch {
		case !group.AwaitsPromotion():
		case group.AutoPromote:
			description = DeploymentNeedsAutoPromotion
		default:
			return DeploymentNeedsPromotion
		}
	}
	return description
}
