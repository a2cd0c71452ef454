package model

import (
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Task states, as the API reports them.
const (
	TaskPending = "pending"
	TaskRunning = "running"
	TaskDead    = "dead"
)

// StopWorkDone is the DesiredDescription of a batch allocation that finished its work while it was
// being stopped, and of the successors that this made needless. Nothing replaces them.
const StopWorkDone = "alloc not needed as the work finished during the stop"

// Allocation is one instance of a task group on one node. The server writes
// what is wanted; the node's client writes Observed and nothing else.
//
// It answers three separate questions: Wanted, MayRun and Released.
type Allocation struct {
	ID        string
	Namespace string
	JobID     string
	GroupName string `json:"Group"`
	// Index is the number in the allocation's name.
	Index    int
	NodeID   string
	NodeName string
	EvalID   string

	// Job is the version that the allocation runs. It outlives a purge. An encoded
	// allocation has only JobModifyIndex, from which the decoder sets Job again.
	Job            *Job `json:"-"`
	JobModifyIndex uint64

	Resources Resources
	Metrics   *api.AllocationMetric `json:",omitempty"`

	// Desired is one of the api.AllocDesiredStatus constants. It never returns to "run".
	Desired            string
	DesiredDescription string     `json:",omitempty"`
	Transition         Transition `json:",omitzero"`

	// Awaits lists allocations that must be released before this one may start:
	// its predecessor, and any whose resources it takes over. The state store
	// removes each as it is released, and assigns the allocation to its node only
	// once the list is empty.
	Awaits []string `json:",omitempty"`
	// UnswappedNode is the name of its node, or that of one in Awaits, while that node is Unswapped.
	UnswappedNode string `json:",omitzero" since:"2"`

	DeploymentID string `json:",omitempty"`
	Canary       bool   `json:",omitempty"`
	// HealthOverride is set by an operator, and takes precedence over the client's report.
	HealthOverride *Health `json:",omitempty"`

	// Previous is the allocation that this one replaces, and Next the reverse.
	Previous       string       `json:",omitempty"`
	Next           string       `json:",omitempty"`
	FollowupEvalID string       `json:",omitempty"`
	Reschedules    []Reschedule `json:",omitempty"`
	Preempted      []string     `json:",omitempty"`
	PreemptedBy    string       `json:",omitempty"`

	// DisconnectedAt is set while the node is silent and the group's disconnect
	// block lets the allocation wait for it.
	DisconnectedAt time.Time `json:",omitzero"`
	// Lost says that the server gave the allocation up with its node.
	Lost bool `json:",omitempty"`
	// Withdrawn says that it was stopped before it was assigned to its node.
	Withdrawn bool `json:",omitempty"`

	Observed Observation `json:",omitzero"`

	CreateIndex uint64 `json:",omitempty"`
	// WantIndex is the index of the last change that must be sent to the node.
	WantIndex   uint64    `json:",omitempty"`
	ModifyIndex uint64    `json:",omitempty"`
	CreateTime  time.Time `json:",omitzero"`
	ModifyTime  time.Time `json:",omitzero"`
}

// Transition is a request to the scheduler or the client about one allocation.
type Transition struct {
	// Migrate asks for a stop and a replacement: a drain, or `alloc stop`.
	Migrate bool `json:",omitempty"`
	// Reschedule lets a failed allocation of a running deployment be replaced.
	Reschedule bool `json:",omitempty"`
	// ForceReschedule replaces a failed allocation whatever its policy says.
	ForceReschedule bool `json:",omitempty"`
	NoShutdownDelay bool `json:",omitempty"`
}

// Reschedule records that a failed allocation was replaced.
type Reschedule struct {
	Time        time.Time
	PrevAllocID string
	PrevNodeID  string
	Delay       time.Duration
}

// Wanted reports whether the server wants the allocation to run.
func (a *Allocation) Wanted() bool {
	return a.Desired == api.AllocDesiredStatusRun
}

// MayRun reports whether a process of the allocation could exist, now or later.
// That stays true of a lost allocation until its node says otherwise.
func (a *Allocation) MayRun() bool {
	return !a.Observed.Released && !a.Withdrawn
}

// Released reports whether the allocation's ports, cores and memory are free:
// its client confirmed it, no client ever had it, or its node is declared lost.
func (a *Allocation) Released() bool {
	return a.Observed.Released || a.Withdrawn || a.Lost
}

// Assigned reports whether the allocation is sent to its node.
func (a *Allocation) Assigned() bool {
	return len(a.Awaits) == 0 && !a.Withdrawn
}

// Replaced reports whether a successor has taken the allocation's place. Next
// alone does not say so: it may name a stand-in from while the node was silent.
func (a *Allocation) Replaced() bool {
	return a.Next != "" && !a.Wanted()
}

// Disconnected reports whether the allocation is waiting for a silent node.
func (a *Allocation) Disconnected() bool {
	return !a.DisconnectedAt.IsZero() && !a.Released()
}

// ClientStatus is one of the api.AllocClientStatus constants.
func (a *Allocation) ClientStatus() string {
	switch {
	case a.Observed.Released:
		return a.Observed.Status
	case a.Withdrawn:
		return api.AllocClientStatusComplete
	case a.Lost:
		return api.AllocClientStatusLost
	case a.Disconnected():
		return api.AllocClientStatusUnknown
	case a.Observed.Status == "":
		return api.AllocClientStatusPending
	}
	return a.Observed.Status
}

// Failed reports whether the allocation has ended in failure.
func (a *Allocation) Failed() bool {
	return a.ClientStatus() == api.AllocClientStatusFailed
}

// Health returns the health for the allocation's current deployment, or nil if that is not yet known.
func (a *Allocation) Health() *Health {
	for _, h := range []*Health{a.HealthOverride, a.Observed.Health} {
		if h != nil && h.DeploymentID == a.DeploymentID {
			return h
		}
	}
	return nil
}

// Serving reports whether the allocation is up now: it runs, and its client waits
// for no task or check. A deployment's verdict is final, so it tells only of the
// past. Any other verdict of unhealthy stands until the client takes it back.
func (a *Allocation) Serving() bool {
	if health := a.Health(); health != nil && !health.Healthy && a.DeploymentID == "" {
		return false
	}
	return a.Wanted() && a.ClientStatus() == api.AllocClientStatusRunning && a.Observed.WaitingFor == ""
}

// WaitingFor completes the sentence "Waiting for ..." about an allocation that
// is pending, stopping, or running but not serving. It is empty otherwise.
func (a *Allocation) WaitingFor() string {
	switch {
	case a.Released():
		return ""
	case a.Disconnected():
		return fmt.Sprintf("node %q to reconnect", a.NodeName)
	case a.WaitsForSwap() && len(a.Awaits) > 0:
		return SwapOf(a.UnswappedNode) + ", and to release the allocation that comes before this one"
	case a.WaitsForSwap():
		return SwapOf(a.UnswappedNode)
	case len(a.Awaits) == 1:
		return fmt.Sprintf("allocation %s to be released", ShortID(a.Awaits[0]))
	case len(a.Awaits) > 1:
		return fmt.Sprintf("allocation %s and %d more to be released", ShortID(a.Awaits[0]), len(a.Awaits)-1)
	case a.Observed.WaitingFor != "":
		return a.Observed.WaitingFor
	case !a.Wanted():
		return fmt.Sprintf("node %q to confirm the stop", a.NodeName)
	case a.ClientStatus() == api.AllocClientStatusPending:
		return fmt.Sprintf("node %q to start it", a.NodeName)
	}
	return ""
}

// JobKey names the allocation's job.
func (a *Allocation) JobKey() JobKey { return JobKey{a.Namespace, a.JobID} }

// Name is "job.group[index]".
func (a *Allocation) Name() string {
	return fmt.Sprintf("%s.%s[%d]", a.JobID, a.GroupName, a.Index)
}

// Group is the allocation's task group, in its own version of the job.
func (a *Allocation) Group() *Group { return a.Job.Group(a.GroupName) }

// TaskGroup is the spec of Group. It is for providers and views, which read
// blocks that Group leaves out.
func (a *Allocation) TaskGroup() *api.TaskGroup { return a.Job.Spec.LookupTaskGroup(a.GroupName) }

// TaskSpec returns the named task of TaskGroup, or nil.
func (a *Allocation) TaskSpec(name string) *api.Task {
	for _, task := range a.TaskGroup().Tasks {
		if task.Name == name {
			return task
		}
	}
	return nil
}

// CSIVolumes returns the labels of the group's CSI `volume` blocks, in order.
func (a *Allocation) CSIVolumes() []string {
	if group := a.Group(); group != nil {
		return group.CSIVolumes
	}
	return nil
}

// LostAfter is how long the allocation may wait for a silent node.
func (a *Allocation) LostAfter() time.Duration { return a.Group().Disconnect.LostAfter }

// SurvivesDisconnect reports whether the allocation becomes disconnected, rather than
// lost, when its node misses its heartbeat. With replace = false that also applies
// while it is stopping, since its replacement would otherwise run beside it.
func (a *Allocation) SurvivesDisconnect() bool {
	if !a.Assigned() || a.LostAfter() == 0 {
		return false
	}
	return a.Wanted() || !a.Group().Disconnect.Replace && !a.Job.RunsOnEveryNode()
}

// NeedsStandIn reports whether the allocation is on a silent node and is to be
// replaced while it waits.
func (a *Allocation) NeedsStandIn() bool {
	return a.Disconnected() && a.Group().Disconnect.Replace && !a.Job.RunsOnEveryNode() && !a.Group().Reschedule.Disabled()
}

// FailureTime is when the last task ended. If no task has that time, it is
// ModifyTime, and not exact.
func (a *Allocation) FailureTime() (at time.Time, exact bool) {
	for _, task := range a.Observed.Tasks {
		if task != nil && task.FinishedAt.After(at) {
			at = task.FinishedAt
		}
	}
	if at.IsZero() {
		return a.ModifyTime, false
	}
	return at, true
}

// AllocFinder looks allocations and nodes up. It returns nil for those that are gone.
type AllocFinder interface {
	Alloc(id string) *Allocation
	Node(id string) *Node
}

// DiskHolder returns the allocation that has the data which a successor of this
// one should inherit. That is an earlier one if this one never reached its node, or
// ended before any task started and left the original behind on another node.
func (a *Allocation) DiskHolder(find AllocFinder) *Allocation {
	if a.Previous == "" || a.Assigned() && (!a.Released() || a.startedATask()) {
		return a
	}
	previous := find.Alloc(a.Previous)
	if previous == nil {
		return a
	}
	holder := previous.DiskHolder(find)
	if node := find.Node(holder.NodeID); a.Assigned() && (holder.NodeID == a.NodeID || node == nil || !node.Ready()) {
		return a
	}
	return holder
}

func (a *Allocation) startedATask() bool {
	for _, task := range a.Observed.Tasks {
		if task != nil && !task.StartedAt.IsZero() {
			return true
		}
	}
	return false
}

// CountsAsHealthy reports whether the allocation was found healthy and is still
// wanted and running.
func (a *Allocation) CountsAsHealthy() bool {
	health := a.Health()
	return health != nil && health.Healthy && a.Wanted() && !a.Released() && !a.Disconnected()
}

// CountHealthy counts the allocations that count as healthy.
func CountHealthy(allocs []*Allocation) int {
	count := 0
	for _, a := range allocs {
		if a.CountsAsHealthy() {
			count++
		}
	}
	return count
}

// ShareWith has an allocation that was just decoded use its sibling's copy of
// what is equal in both. Its maps are much of its memory.
func (a *Allocation) ShareWith(sibling *Allocation) {
	if reflect.DeepEqual(a.Resources.Tasks, sibling.Resources.Tasks) {
		a.Resources.Tasks = sibling.Resources.Tasks
	}
	if a.Metrics != nil && sibling.Metrics != nil && len(a.Metrics.NodesAvailable) > 0 && maps.Equal(a.Metrics.NodesAvailable, sibling.Metrics.NodesAvailable) {
		a.Metrics.NodesAvailable = sibling.Metrics.NodesAvailable
	}
}

// VersionKey names the version that the allocation runs.
func (a *Allocation) VersionKey() VersionKey { return VersionKey{a.JobKey(), a.JobModifyIndex} }

// WaitsForSwap reports whether the allocation has a step to take, or its health to report, and needs its UnswappedNode for that.
func (a *Allocation) WaitsForSwap() bool {
	if a.UnswappedNode == "" || a.Released() {
		return false
	}
	judged := a.DeploymentID != "" || a.Previous != "" && a.Job.Type() == api.JobTypeService
	return !a.Wanted() || a.ClientStatus() == api.AllocClientStatusPending || judged && a.Health() == nil
}
