package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

type allocation struct {
	ID, Namespace, JobID, TaskGroup, Name, NodeID, NodeName, EvalID string

	Job                raw
	AllocatedResources allocatedResources
	Metrics            *api.AllocationMetric

	DesiredStatus, DesiredDescription string
	DesiredTransition                 struct {
		Migrate, Reschedule, ForceReschedule, NoShutdownDelay bool
		// Drover's scheduler decides by the job's type whether a drain replaces an allocation.
		MigrateDisablePlacement dropped
	}
	ClientStatus, ClientDescription string
	TaskStates                      model.TaskStates
	NetworkStatus                   *api.AllocNetworkStatus
	// AllocStates has the times at which its node fell silent and came back.
	AllocStates []struct {
		Field int
		Value string
		Time  time.Time
	}

	DeploymentID     string
	DeploymentStatus struct {
		Healthy     *bool
		Canary      bool
		Timestamp   time.Time
		ModifyIndex dropped
	}

	PreviousAllocation, NextAllocation, FollowupEvalID, PreemptedByAllocation string
	PreemptedAllocations                                                      []string
	RescheduleTracker                                                         struct {
		Events []struct {
			RescheduleTime          int64
			PrevAllocID, PrevNodeID string
			Delay                   time.Duration
		}
		LastReschedule dropped
	}

	SigningKeyID                               string
	CreateTime, ModifyTime                     int64
	CreateIndex, ModifyIndex, AllocModifyIndex uint64

	// These repeat AllocatedResources.
	Resources, SharedResources, TaskResources dropped
	// Drover's clients ask for tokens as they need them. Those that tasks hold stay valid.
	SignedIdentities dropped
}

func (a *allocation) key() key { return key{ID: a.ID} }

func (a *allocation) jobKey() key { return key{Namespace: a.Namespace, ID: a.JobID} }

func (a *allocation) describe() string {
	return named("allocation", a.ID) + namedIn(" of job", a.Namespace, a.JobID)
}

func (c *converter) readAllocs() {
	all := slices.Collect(c.in.allocs.each(c))
	jobs := c.jobsOf(all)
	for i, a := range all {
		c.allocs[a.ID] = nil
		if len(a.Job) <= 1 {
			c.refuse(a.describe(), errors.New("it has no job"))
			continue
		}
		job := jobs[i]
		if job == nil {
			continue
		}
		row, err := a.convert(job)
		if c.refuse(a.describe(), err) {
			continue
		}
		c.followNode(row)
		c.useKeys(row, a.SigningKeyID)
		// Upstream keeps an allocation through a stop or a purge that was undone before it was evaluated.
		if latest := c.jobs[row.JobKey()]; latest != nil && row.Wanted() && !row.Released() {
			latest.RunIndex = min(latest.RunIndex, row.CreateIndex)
		}
		c.allocs[a.ID], c.out.Allocs = row, append(c.out.Allocs, row)
	}
}

func (a *allocation) convert(job *model.Job) (*model.Allocation, error) {
	transition := a.DesiredTransition
	row := &model.Allocation{
		ID: a.ID, Namespace: a.Namespace, JobID: a.JobID, GroupName: a.TaskGroup, NodeID: a.NodeID, NodeName: a.NodeName, EvalID: a.EvalID,
		Job: job, JobModifyIndex: job.JobModifyIndex, Metrics: a.Metrics, Desired: a.DesiredStatus, DesiredDescription: a.DesiredDescription,
		Transition: model.Transition{
			Migrate: transition.Migrate, Reschedule: transition.Reschedule, ForceReschedule: transition.ForceReschedule, NoShutdownDelay: transition.NoShutdownDelay,
		},
		DeploymentID: a.DeploymentID, Canary: a.DeploymentStatus.Canary,
		Previous: a.PreviousAllocation, Next: a.NextAllocation, FollowupEvalID: a.FollowupEvalID,
		Preempted: a.PreemptedAllocations, PreemptedBy: a.PreemptedByAllocation,
		CreateIndex: a.CreateIndex, WantIndex: max(a.AllocModifyIndex, a.CreateIndex), ModifyIndex: a.ModifyIndex,
		CreateTime: unixNano(a.CreateTime), ModifyTime: unixNano(a.ModifyTime),
	}
	index, err := strconv.ParseUint(strings.TrimSuffix(a.Name[strings.LastIndex(a.Name, "[")+1:], "]"), 10, 31)
	if err != nil {
		return nil, fmt.Errorf("its name %.200q has no index", a.Name)
	}
	if row.JobKey() != job.JobKey || row.Group() == nil {
		return nil, fmt.Errorf("its group %.200q is not in its job", a.TaskGroup)
	}
	row.Index, row.Resources = int(index), a.AllocatedResources.convert(row.Group())
	for _, event := range a.RescheduleTracker.Events {
		row.Reschedules = append(row.Reschedules, model.Reschedule{
			Time: unixNano(event.RescheduleTime), PrevAllocID: event.PrevAllocID, PrevNodeID: event.PrevNodeID, Delay: event.Delay,
		})
	}
	return row, cmp.Or(
		oneOf("desired status", row.Desired, api.AllocDesiredStatusRun, api.AllocDesiredStatusStop, api.AllocDesiredStatusEvict),
		a.observe(row))
}

// observe parts upstream's one status into what the client said and what the servers concluded.
func (a *allocation) observe(row *model.Allocation) error {
	seen := model.Observation{Seq: 1, Status: a.ClientStatus, Description: a.ClientDescription, Tasks: a.TaskStates}
	if network := value(a.NetworkStatus); network != (api.AllocNetworkStatus{}) {
		seen.Network = &network
	}
	if status := a.DeploymentStatus; status.Healthy != nil {
		seen.Health = &model.Health{DeploymentID: a.DeploymentID, Healthy: *status.Healthy, Time: status.Timestamp}
	}
	switch a.ClientStatus {
	case api.AllocClientStatusPending, api.AllocClientStatusRunning:
	case api.AllocClientStatusComplete, api.AllocClientStatusFailed:
		seen.Released = true
	case api.AllocClientStatusLost:
		seen.Status, row.Lost = a.lastReported(), true
	case api.AllocClientStatusUnknown:
		seen.Status, row.DisconnectedAt = a.lastReported(), row.ModifyTime
		for _, change := range a.AllocStates {
			if change.Value == api.AllocClientStatusUnknown {
				row.DisconnectedAt = change.Time
			}
		}
	default:
		return oneOf("client status", a.ClientStatus)
	}
	row.Observed = seen
	// Drover would replace it a second time.
	if row.Wanted() && (row.Lost || seen.Released && row.Next != "") {
		row.Desired = api.AllocDesiredStatusStop
	}
	return nil
}

func (a *allocation) lastReported() string {
	for _, task := range a.TaskStates {
		if !task.StartedAt.IsZero() {
			return api.AllocClientStatusRunning
		}
	}
	return api.AllocClientStatusPending
}

// followNode does what Drover does as a node falls silent. Upstream leaves that to an evaluation, which may not have run yet.
func (c *converter) followNode(alloc *model.Allocation) {
	node := c.nodes[alloc.NodeID]
	switch {
	case alloc.Released() || alloc.Disconnected():
	case node != nil && node.Ready():
	case node != nil && node.Status == api.NodeStatusDisconnected && alloc.SurvivesDisconnect():
		alloc.DisconnectedAt = node.StatusUpdatedAt
	case alloc.Wanted():
		alloc.Lost, alloc.Desired, alloc.DesiredDescription = true, api.AllocDesiredStatusStop, "alloc is lost with its node"
	default:
		alloc.Lost = true
	}
}

// useKeys keeps the keys that may have signed an allocation's tokens: the one that upstream
// names, and each later one, since it does not note which key signed a renewal.
func (c *converter) useKeys(alloc *model.Allocation, firstID string) {
	first := value(c.keys[firstID])
	// An update in place names a later key, and the task still has the token that it started with.
	var atStart model.RootKey
	for _, key := range c.out.RootKeys {
		if key.CreateIndex < alloc.CreateIndex && key.PublishTime.Before(alloc.CreateTime) && key.CreateIndex > atStart.CreateIndex {
			atStart = *key
		}
	}
	if atStart.ID != "" {
		first.CreateIndex = min(first.CreateIndex, atStart.CreateIndex)
	}
	for _, key := range c.out.RootKeys {
		if alloc.MayRun() && key.State != api.RootKeyStatePrepublished && key.CreateIndex >= first.CreateIndex {
			c.out.KeyUses = append(c.out.KeyUses, &model.KeyUse{KeyID: key.ID, AllocID: alloc.ID, Lifetime: model.Forever})
		}
	}
}

type service struct{ api.ServiceRegistration }

func (s *service) key() key { return key{Namespace: s.Namespace, ID: s.ID} }

func (s *service) describe() string { return namedIn("service", s.Namespace, s.ServiceName) }

// readServices passes over the registrations of allocations that have ended, which Drover's catalog never lists.
func (c *converter) readServices() {
	for s := range c.in.services.each(c) {
		if alloc := c.allocs[s.AllocID]; alloc != nil && !alloc.Released() {
			alloc.Observed.Services = append(alloc.Observed.Services, model.ServiceInstance{ID: s.ID, Name: s.ServiceName, Tags: s.Tags, Address: s.Address, Port: s.Port})
			s.Tags = append([]string{}, s.Tags...)
			c.out.Services = append(c.out.Services, &s.ServiceRegistration)
		}
	}
}
