package upstream

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

type evaluation struct{ api.Evaluation }

func (e *evaluation) key() key { return key{ID: e.ID} }

func (e *evaluation) jobKey() key { return key{Namespace: e.Namespace, ID: e.JobID} }

func (e *evaluation) describe() string { return named("evaluation", e.ID) }

func (c *converter) readEvals() {
	for e := range c.in.evals.each(c) {
		c.refuse(e.describe(), oneOf("status", e.Status,
			api.EvalStatusPending, api.EvalStatusBlocked, api.EvalStatusComplete, api.EvalStatusFailed, api.EvalStatusCancelled))
		c.out.Evals = append(c.out.Evals, &e.Evaluation)
	}
}

type deployment struct {
	ID, Namespace, JobID, Status, StatusDescription string
	JobVersion, JobSpecModifyIndex, JobCreateIndex  uint64
	TaskGroups                                      map[string]*deploymentGroup
	CreateTime, ModifyTime                          int64
	CreateIndex, ModifyIndex                        uint64
	// Drover's deployments go by the job's version and priority.
	JobModifyIndex, EvalPriority dropped
}

type deploymentGroup struct {
	AutoRevert, AutoPromote, Promoted            bool
	ProgressDeadline                             time.Duration
	RequireProgressBy                            time.Time
	PlacedCanaries                               []string
	DesiredCanaries, DesiredTotal                int
	PlacedAllocs, HealthyAllocs, UnhealthyAllocs int
}

func (d *deployment) key() key { return key{ID: d.ID} }

func (d *deployment) jobKey() key { return key{Namespace: d.Namespace, ID: d.JobID} }

func (d *deployment) describe() string { return named("deployment", d.ID) }

func (c *converter) readDeployments() {
	for d := range c.in.deployments.each(c) {
		c.refuse(d.describe(), oneOf("status", d.Status, api.DeploymentStatusRunning, api.DeploymentStatusPaused,
			api.DeploymentStatusFailed, api.DeploymentStatusSuccessful, api.DeploymentStatusCancelled))
		row := &model.Deployment{
			ID: d.ID, Namespace: d.Namespace, JobID: d.JobID, JobVersion: d.JobVersion, JobModifyIndex: d.JobSpecModifyIndex, JobCreateIndex: d.JobCreateIndex,
			Groups: map[string]model.DeploymentGroup{}, Status: d.Status, StatusDescription: d.StatusDescription,
			CreateIndex: d.CreateIndex, ModifyIndex: d.ModifyIndex, CreateTime: unixNano(d.CreateTime), ModifyTime: unixNano(d.ModifyTime),
		}
		for name, g := range d.TaskGroups {
			row.Groups[name] = model.DeploymentGroup{
				AutoRevert: g.AutoRevert, AutoPromote: g.AutoPromote, ProgressDeadline: g.ProgressDeadline,
				DesiredCanaries: g.DesiredCanaries, DesiredTotal: g.DesiredTotal,
				RequireProgressBy: g.RequireProgressBy, Promoted: g.Promoted, PlacedCanaries: g.PlacedCanaries,
				PlacedAllocs: g.PlacedAllocs, HealthyAllocs: g.HealthyAllocs, UnhealthyAllocs: g.UnhealthyAllocs,
			}
		}
		// Drover deletes a job's deployments with it.
		if c.jobs[row.JobKey()] != nil {
			c.out.Deployments = append(c.out.Deployments, row)
		}
	}
}
