package view

import (
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// JobStatus is a job in a list, with a line on each allocation and on its latest deployment.
type JobStatus struct {
	ID               string
	Namespace        string
	Name             string
	ParentID         string
	Type             string
	NodePool         string
	Datacenters      []string
	Priority         int
	Version          uint64
	Status           string
	Stop             bool
	IsPack           bool
	GroupCountSum    int
	Allocs           []allocStatus
	ChildStatuses    []string
	LatestDeployment *latestDeployment
	SubmitTime       int64
	ModifyIndex      uint64
}

type allocStatus struct {
	ID               string
	Group            string
	NodeID           string
	JobVersion       uint64
	ClientStatus     string
	FollowupEvalID   string
	HasPausedTask    bool
	DeploymentStatus struct {
		Canary  bool
		Healthy *bool
	}
}

type latestDeployment struct {
	ID                string
	JobVersion        uint64
	Status            string
	StatusDescription string
	IsActive          bool
	AllAutoPromote    bool
	RequiresPromotion bool
}

// NewJobStatus shows a job with how it is doing.
func NewJobStatus(v *state.View, job *model.Job) *JobStatus {
	parent, _ := job.Parent()
	shown := &JobStatus{
		ID: job.ID, Namespace: job.Namespace, Name: *job.Spec.Name, ParentID: parent.ID,
		Type: job.Type(), NodePool: *job.Spec.NodePool, Datacenters: job.Spec.Datacenters, Priority: job.Priority(),
		Version: job.Version, Status: jobStatus(v, job), Stop: job.Stop,
		LatestDeployment: newLatestDeployment(v.LatestDeployment(job.JobKey)),
		SubmitTime:       unixNano(job.SubmitTime), ModifyIndex: job.ModifyIndex,
	}
	_, shown.IsPack = job.Spec.Meta["pack.name"]
	for _, group := range job.Spec.TaskGroups {
		shown.GroupCountSum += *group.Count
	}
	if job.IsParent() {
		shown.ChildStatuses = Each(v.Children(job.JobKey), func(child *model.Job) string { return jobStatus(v, child) })
	}
	for _, a := range v.AllocsByJob(job.JobKey) {
		if a.Job.CreateIndex == job.CreateIndex {
			shown.Allocs = append(shown.Allocs, newAllocStatus(a))
		}
	}
	return shown
}

func newAllocStatus(a *model.Allocation) allocStatus {
	shown := allocStatus{
		ID: a.ID, Group: a.GroupName, NodeID: a.NodeID, JobVersion: a.Job.Version,
		ClientStatus: a.ClientStatus(), FollowupEvalID: a.FollowupEvalID,
	}
	if status := deploymentStatus(a); status != nil {
		shown.DeploymentStatus.Canary, shown.DeploymentStatus.Healthy = status.Canary, status.Healthy
	}
	return shown
}

func newLatestDeployment(d *model.Deployment) *latestDeployment {
	if d == nil {
		return nil
	}
	shown := &latestDeployment{ID: d.ID, JobVersion: d.JobVersion, Status: d.Status, StatusDescription: d.StatusDescription, IsActive: d.Active()}
	automatic, manual := false, false
	for _, group := range d.Groups {
		automatic = automatic || group.AutoPromote
		manual = manual || group.DesiredCanaries > 0 && !group.AutoPromote
		shown.RequiresPromotion = shown.RequiresPromotion || d.Active() && group.AwaitsPromotion()
	}
	shown.AllAutoPromote = d.Active() && automatic && !manual
	return shown
}
