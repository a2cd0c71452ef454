package view

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/state"
)

// Allocation is a whole allocation.
type Allocation struct {
	ID        string
	Namespace string
	EvalID    string
	Name      string
	NodeID    string
	NodeName  string
	JobID     string
	Job       *api.Job `json:",omitempty"`
	TaskGroup string

	AllocatedResources *AllocatedResources
	Resources          *api.Resources
	SharedResources    *api.Resources
	TaskResources      map[string]*api.Resources
	Metrics            *api.AllocationMetric

	DesiredStatus      string
	DesiredDescription string                `json:",omitempty"`
	DesiredTransition  api.DesiredTransition `json:",omitzero"`
	ClientStatus       string
	ClientDescription  string                `json:",omitempty"`
	TaskStates         map[string]*TaskState `json:",omitempty"`
	NetworkStatus      api.AllocNetworkStatus
	Released           bool
	WaitingFor         string
	// DrainWave is the wave in which a drain stops the allocation, counted from 1.
	DrainWave int

	DeploymentID          string             `json:",omitempty"`
	DeploymentStatus      *DeploymentStatus  `json:",omitempty"`
	FollowupEvalID        string             `json:",omitempty"`
	PreviousAllocation    string             `json:",omitempty"`
	NextAllocation        string             `json:",omitempty"`
	RescheduleTracker     *RescheduleTracker `json:",omitempty"`
	PreemptedAllocations  []string           `json:",omitempty"`
	PreemptedByAllocation string             `json:",omitempty"`

	CreateIndex      uint64
	ModifyIndex      uint64
	AllocModifyIndex uint64
	CreateTime       int64
	ModifyTime       int64
}

// NewAllocation shows an allocation with the version of the job that it runs.
func NewAllocation(v *state.View, a *model.Allocation) *Allocation {
	shown := NewAllocationWithoutJob(a)
	shown.Job = NewJobWithoutCredentials(v.Unwatched(), a.Job)
	return shown
}

// NewAllocationWithoutJob shows an allocation without its job, which is the largest part.
func NewAllocationWithoutJob(a *model.Allocation) *Allocation {
	shown := &Allocation{
		ID:                    a.ID,
		Namespace:             a.Namespace,
		EvalID:                a.EvalID,
		Name:                  a.Name(),
		NodeID:                a.NodeID,
		NodeName:              a.NodeName,
		JobID:                 a.JobID,
		TaskGroup:             a.GroupName,
		AllocatedResources:    allocatedResources(a),
		Metrics:               &api.AllocationMetric{},
		DesiredStatus:         a.Desired,
		DesiredDescription:    a.DesiredDescription,
		DesiredTransition:     desiredTransition(a.Transition),
		ClientStatus:          a.ClientStatus(),
		ClientDescription:     clientDescription(a),
		TaskStates:            taskStates(a),
		Released:              a.Released(),
		WaitingFor:            a.WaitingFor(),
		DeploymentID:          a.DeploymentID,
		DeploymentStatus:      deploymentStatus(a),
		FollowupEvalID:        a.FollowupEvalID,
		PreviousAllocation:    a.Previous,
		NextAllocation:        a.Next,
		RescheduleTracker:     rescheduleTracker(a),
		PreemptedAllocations:  a.Preempted,
		PreemptedByAllocation: a.PreemptedBy,
		CreateIndex:           a.CreateIndex,
		ModifyIndex:           a.ModifyIndex,
		AllocModifyIndex:      a.WantIndex,
		CreateTime:            unixNano(a.CreateTime),
		ModifyTime:            unixNano(a.ModifyTime),
	}
	if a.TaskGroup() != nil {
		shown.DrainWave = int(control.WaveOf(a)) + 1
	}
	if a.Observed.Network != nil {
		shown.NetworkStatus = *a.Observed.Network
	}
	if a.Metrics != nil {
		shown.Metrics = withZeros(a.Metrics)
	}
	shown.Resources, shown.SharedResources, shown.TaskResources = flatResources(shown.AllocatedResources, a.Resources.Peak)
	return shown
}

// AllocationStub is an allocation in a list.
type AllocationStub struct {
	ID                    string
	EvalID                string
	Name                  string
	Namespace             string
	NodeID                string
	NodeName              string
	JobID                 string
	JobType               string
	JobVersion            uint64
	TaskGroup             string
	AllocatedResources    *AllocatedResources `json:",omitempty"`
	DesiredStatus         string
	DesiredDescription    string
	DesiredTransition     api.DesiredTransition
	ClientStatus          string
	ClientDescription     string
	TaskStates            map[string]*TaskState
	Released              bool
	WaitingFor            string
	DeploymentStatus      *DeploymentStatus
	FollowupEvalID        string
	NextAllocation        string
	RescheduleTracker     *RescheduleTracker
	PreemptedAllocations  []string
	PreemptedByAllocation string
	CreateIndex           uint64
	ModifyIndex           uint64
	CreateTime            int64
	ModifyTime            int64
}

// StubFields chooses the optional parts of an AllocationStub.
type StubFields struct{ Resources, TaskStates bool }

// NewAllocationStub shows an allocation in a list.
func NewAllocationStub(a *model.Allocation, fields StubFields) *AllocationStub {
	stub := &AllocationStub{
		ID:                    a.ID,
		EvalID:                a.EvalID,
		Name:                  a.Name(),
		Namespace:             a.Namespace,
		NodeID:                a.NodeID,
		NodeName:              a.NodeName,
		JobID:                 a.JobID,
		JobType:               a.Job.Type(),
		JobVersion:            a.Job.Version,
		TaskGroup:             a.GroupName,
		DesiredStatus:         a.Desired,
		DesiredDescription:    a.DesiredDescription,
		DesiredTransition:     desiredTransition(a.Transition),
		ClientStatus:          a.ClientStatus(),
		ClientDescription:     clientDescription(a),
		Released:              a.Released(),
		WaitingFor:            a.WaitingFor(),
		DeploymentStatus:      deploymentStatus(a),
		FollowupEvalID:        a.FollowupEvalID,
		NextAllocation:        a.Next,
		RescheduleTracker:     rescheduleTracker(a),
		PreemptedAllocations:  a.Preempted,
		PreemptedByAllocation: a.PreemptedBy,
		CreateIndex:           a.CreateIndex,
		ModifyIndex:           a.ModifyIndex,
		CreateTime:            unixNano(a.CreateTime),
		ModifyTime:            unixNano(a.ModifyTime),
	}
	if fields.Resources {
		stub.AllocatedResources = allocatedResources(a)
	}
	if fields.TaskStates {
		stub.TaskStates = taskStates(a)
	}
	return stub
}

// clientDescription replaces the client's last description if the server has since set the status.
func clientDescription(a *model.Allocation) string {
	switch {
	case a.Observed.Released:
	case a.Withdrawn:
		return "Stopped before it was started"
	case a.Lost:
		return "Lost with its node"
	case a.Disconnected():
		return "Its node is disconnected"
	}
	return a.Observed.Description
}

func desiredTransition(t model.Transition) api.DesiredTransition {
	return api.DesiredTransition{
		Migrate:         orNull(t.Migrate),
		Reschedule:      orNull(t.Reschedule),
		ForceReschedule: orNull(t.ForceReschedule),
		NoShutdownDelay: orNull(t.NoShutdownDelay),
	}
}

// TaskState is what a client saw of one task.
type TaskState struct {
	State       string
	Failed      bool
	Restarts    uint64
	LastRestart *time.Time
	StartedAt   *time.Time
	FinishedAt  *time.Time
	Events      []*api.TaskEvent
	Paused      string
}

func taskStates(a *model.Allocation) map[string]*TaskState {
	if len(a.Observed.Tasks) == 0 {
		return nil
	}
	states := make(map[string]*TaskState, len(a.Observed.Tasks))
	for name, task := range a.Observed.Tasks {
		states[name] = &TaskState{
			State:       task.State,
			Failed:      task.Failed,
			Restarts:    task.Restarts,
			LastRestart: timeOrNull(task.LastRestart),
			StartedAt:   timeOrNull(task.StartedAt),
			FinishedAt:  timeOrNull(task.FinishedAt),
			Events:      Each(task.Events, taskEvent),
		}
	}
	return states
}

// taskEvent restores the empty Details that storage turns into nil.
func taskEvent(event *api.TaskEvent) *api.TaskEvent {
	if event.Details != nil {
		return event
	}
	shown := *event
	shown.Details = map[string]string{}
	return &shown
}

// DeploymentStatus is an allocation's part in a deployment or a migration.
type DeploymentStatus struct {
	Healthy     *bool
	Timestamp   *time.Time
	Canary      bool
	ModifyIndex uint64
}

func deploymentStatus(a *model.Allocation) *DeploymentStatus {
	health := a.Health()
	if health == nil && !a.Canary {
		return nil
	}
	status := &DeploymentStatus{Canary: a.Canary, ModifyIndex: a.ModifyIndex}
	if health != nil {
		status.Healthy, status.Timestamp = &health.Healthy, timeOrNull(health.Time)
	}
	return status
}

// RescheduleTracker lists the failures that led to an allocation.
type RescheduleTracker struct {
	Events         []RescheduleEvent
	LastReschedule string
}

// RescheduleEvent is the replacement of one failed allocation.
type RescheduleEvent struct {
	RescheduleTime int64
	PrevAllocID    string
	PrevNodeID     string
	Delay          time.Duration
}

func rescheduleTracker(a *model.Allocation) *RescheduleTracker {
	if len(a.Reschedules) == 0 {
		return nil
	}
	return &RescheduleTracker{LastReschedule: "ok", Events: Each(a.Reschedules, func(r model.Reschedule) RescheduleEvent {
		return RescheduleEvent{unixNano(r.Time), r.PrevAllocID, r.PrevNodeID, r.Delay}
	})}
}
