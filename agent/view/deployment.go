package view

import (
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// Deployment is the roll-out of one version of a job.
type Deployment struct {
	ID                 string
	Namespace          string
	JobID              string
	JobVersion         uint64
	JobModifyIndex     uint64
	JobSpecModifyIndex uint64
	JobCreateIndex     uint64
	IsMultiregion      bool
	EvalPriority       int
	TaskGroups         map[string]*DeploymentGroup
	Status             string
	StatusDescription  string
	CreateIndex        uint64
	ModifyIndex        uint64
	CreateTime         int64
	ModifyTime         int64
	// WaitingFor is set while a node that is not swapped yet holds it up.
	WaitingFor string `json:",omitempty"`
}

// DeploymentGroup is one task group's part in a deployment.
type DeploymentGroup struct {
	AutoRevert        bool
	AutoPromote       bool
	ProgressDeadline  time.Duration
	RequireProgressBy *time.Time
	Promoted          bool
	PlacedCanaries    []string
	DesiredCanaries   int
	DesiredTotal      int
	PlacedAllocs      int
	HealthyAllocs     int
	UnhealthyAllocs   int
}

// NewDeployment shows a deployment.
func NewDeployment(v *state.View, d *model.Deployment) *Deployment {
	shown := &Deployment{
		ID:                 d.ID,
		Namespace:          d.Namespace,
		JobID:              d.JobID,
		JobVersion:         d.JobVersion,
		JobModifyIndex:     d.JobModifyIndex,
		JobSpecModifyIndex: d.JobModifyIndex,
		JobCreateIndex:     d.JobCreateIndex,
		TaskGroups:         map[string]*DeploymentGroup{},
		Status:             d.Status,
		StatusDescription:  d.StatusDescription,
		CreateIndex:        d.CreateIndex,
		ModifyIndex:        d.ModifyIndex,
		CreateTime:         unixNano(d.CreateTime),
		ModifyTime:         unixNano(d.ModifyTime),
	}
	if job := v.Unwatched().JobVersion(d.JobKey(), d.JobVersion); job != nil {
		shown.EvalPriority = job.Priority()
	}
	if d.Active() {
		shown.WaitingFor = v.Unwatched().SwapAwaitedBy(d.JobKey())
	}
	for name, g := range d.Groups {
		shown.TaskGroups[name] = &DeploymentGroup{
			AutoRevert:        g.AutoRevert,
			AutoPromote:       g.AutoPromote,
			ProgressDeadline:  g.ProgressDeadline,
			RequireProgressBy: timeOrNull(g.RequireProgressBy),
			Promoted:          g.Promoted,
			PlacedCanaries:    g.PlacedCanaries,
			DesiredCanaries:   g.DesiredCanaries,
			DesiredTotal:      g.DesiredTotal,
			PlacedAllocs:      g.PlacedAllocs,
			HealthyAllocs:     g.HealthyAllocs,
			UnhealthyAllocs:   g.UnhealthyAllocs,
		}
	}
	return shown
}
