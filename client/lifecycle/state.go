// Package lifecycle decides the next steps for one allocation and its tasks.
// It does no I/O and reads no clock.
//
// Its caller runs a loop: ask Next for a plan, save the State, perform the
// steps, and tell Done how each one went. A step stays in the plan until then,
// so a caller that starts again from a saved State just performs it again.
package lifecycle

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/model"
)

// Input is all that a decision rests on, besides the State.
type Input struct {
	Now time.Time
	// Alloc is the latest assignment. Policies are read from it at each use.
	Alloc *model.Allocation
	// Confirmed says that the servers have been heard since the agent started.
	Confirmed bool
	// Dismissed stops the allocation whatever its assignment says.
	Dismissed bool
	// PurgedAt is when this agent heard that the job was purged, or that the servers forgot the allocation.
	PurgedAt time.Time
	// SilentSince is the time of the last good heartbeat, if they are failing.
	SilentSince time.Time
	Boot        Boot
	// SaveFails says that the State could not be saved at the last try.
	SaveFails bool
	// Strays, if set, is a reason to wait: the allocation may have processes that the State does not account for.
	Strays string
	// Blocker is what the allocation must wait for before it acquires anything.
	Blocker string
	// Resources is what the allocation needs, in the order of acquiring.
	Resources []Resource
	// Withdraws says that each stop of a task begins with a Withdraw step.
	Withdraws bool
	// Waits says, by task or with "" for a resource, what a step under way waits for.
	Waits          map[string]string
	Checks         Checks
	MaxKillTimeout time.Duration
	// Random returns a number in [0, 1).
	Random func() float64
}

// Resource is something that an allocation holds from before its first task starts until its last has ended.
type Resource struct {
	// ID is saved, and Title is shown to users.
	ID, Title string
}

// title falls back to the ID, for a resource that this version does not know.
func (in Input) title(id string) string {
	for _, resource := range in.Resources {
		if resource.ID == id {
			return resource.Title
		}
	}
	return id
}

// State is an allocation's progress. Its JSON is a disk format. A timer is
// kept as the moment when it began or ends, never as the time that is left.
type State struct {
	Tasks map[string]*Task

	// Held lists the IDs of the resources to give back, in the order of acquiring.
	// With Acquiring set, the last one is not ready yet.
	Held      []string `json:",omitempty"`
	Acquiring bool     `json:",omitempty"`

	// Began says that a task was started, or failed to start.
	Began bool `json:",omitempty"`
	// Rerun is set during a restart of all tasks, and blocks every start until all have stopped.
	Rerun bool `json:",omitempty"`
	// EndingSince is when it was settled that only poststop tasks may still start.
	EndingSince time.Time `json:",omitzero"`
	// Unfinished fails the allocation although none of its tasks failed.
	Unfinished bool `json:",omitempty"`
	// Stopped says that it ends through no fault of its own, and with its work not done.
	// Servers that still want it, as after a restore, replace it at once.
	Stopped bool `json:",omitempty"`
	// WorkDone says that batch work ran to its end by itself, even if a stop had begun by then.
	WorkDone bool `json:",omitempty"`
	// Adopted says that this State was rebuilt by inspection, and so that providers have lost their records.
	Adopted    bool      `json:",omitempty"`
	ReleasedAt time.Time `json:",omitzero"`
	// Inherited says that upstream's client ran the allocation, and that providers have yet to adopt it.
	Inherited bool `json:",omitempty"`
	// EndedAt is set if it ended under upstream, and becomes its ReleasedAt, by which the oldest are collected first.
	EndedAt time.Time `json:",omitzero"`
	// MayHold says that upstream had acquired an unknown part of the resources, so that all must be released.
	MayHold bool `json:",omitempty"`

	HealthWindow *HealthWindow `json:"Trial,omitempty"`
	Health       *model.Health `json:",omitempty"`

	releaseError string
	releaseAt    time.Time
}

// Phase is how far a task has come.
type Phase string

const (
	// Waiting tasks have no process, and may get one.
	Waiting Phase = "waiting"
	// Starting tasks may have a process: the driver is, or was, asked for one.
	Starting Phase = "starting"
	// Running tasks had a process when they were last inspected.
	Running Phase = "running"
	// Dead tasks have no process, and only a restart of all tasks revives them.
	Dead Phase = "dead"
)

// Task is one task's progress.
type Task struct {
	Phase Phase
	// Attempt numbers the latest start.
	Attempt int `json:",omitempty"`
	// BootID is that of the machine when that attempt began.
	BootID string `json:",omitempty"`
	// Foreign says that upstream started this attempt, which is Running, and that its driver has yet to adopt it.
	Foreign bool `json:",omitempty"`
	// Leftover says that the driver has yet to destroy that attempt.
	Leftover bool `json:",omitempty"`
	// Admitted says that its predecessors in the lifecycle order have let it start, and Ran that it has run since.
	Admitted bool `json:",omitempty"`
	Ran      bool `json:",omitempty"`
	// StartFailure counts only once an inspection shows that nothing was started.
	StartFailure *Failure `json:",omitempty"`
	Stop         *Stop    `json:",omitempty"`
	// DriverError is set while calls to the driver fail, so that the task's state is unknown.
	DriverError string `json:"Doubt,omitempty"`

	// Succeeded says that its latest attempt exited with 0 before it was signalled to stop.
	Succeeded bool `json:",omitempty"`

	RestartAt time.Time `json:",omitzero"`
	// Failures counts the ends since IntervalStart, for the restart policy.
	Failures      int       `json:",omitempty"`
	IntervalStart time.Time `json:",omitzero"`

	Failed      bool            `json:",omitempty"`
	Restarts    uint64          `json:",omitempty"`
	LastRestart time.Time       `json:",omitzero"`
	StartedAt   time.Time       `json:",omitzero"`
	FinishedAt  time.Time       `json:",omitzero"`
	Address     *driver.Address `json:",omitempty"`
	Events      []Event
	// Starts counts the attempts that ran, and OOMKills those that ended for lack of memory.
	Starts   uint64 `json:",omitempty"`
	OOMKills uint64 `json:",omitempty"`

	// These are not saved, so that a restored task is inspected at once.
	seen      bool
	hints     int
	inspectAt time.Time
	retryAt   time.Time
	// dueSince is since when this agent has tried to start a poststop task.
	dueSince time.Time
}

// Stop is a running task's progress through the stop sequence.
type Stop struct {
	// Restart says that the task is to start again afterwards.
	Restart bool `json:",omitempty"`
	// Failure leaves a restart to the restart policy.
	Failure bool `json:",omitempty"`
	// Withdrawn says that the Withdraw step is done.
	Withdrawn bool `json:",omitempty"`
	// NoDelay skips both shutdown delays.
	NoDelay bool `json:",omitempty"`
	// The group's shutdown_delay runs from Since, the task's own from DelayFrom,
	// and kill_timeout from SignalledAt.
	Since       time.Time
	DelayFrom   time.Time `json:",omitzero"`
	SignalledAt time.Time `json:",omitzero"`
	// SignalFrom is a moment before which no signal was sent. SignalledAt is taken after the call.
	SignalFrom time.Time `json:",omitzero"`
	// Delivered is false as long as the driver fails to send the signal.
	Delivered bool `json:",omitempty"`
}

// New returns the state of an allocation that has just arrived.
func New(alloc *model.Allocation, now time.Time) *State {
	s := &State{Tasks: map[string]*Task{}}
	for _, spec := range alloc.Group().Tasks {
		task := &Task{Phase: Waiting, IntervalStart: now}
		task.record(now, Event{Type: api.TaskReceived, Text: "Task received by client"})
		s.Tasks[spec.Name] = task
	}
	return s
}

// Ending reports whether the allocation is on its way to being released, or is.
func (s *State) Ending() bool { return !s.EndingSince.IsZero() }

// Released reports whether every task has ended for good and nothing is held.
func (s *State) Released() bool { return !s.ReleasedAt.IsZero() }

// AllTasksEnded reports whether every task has ended for good.
func (s *State) AllTasksEnded() bool {
	return s.Ending() && !s.any(func(t *Task) bool { return t.Phase != Dead })
}

// Ready reports whether the allocation has all these resources.
func (s *State) Ready(resources []Resource) bool {
	return !s.Acquiring && s.firstMissing(resources) < 0
}

// firstMissing returns the index of the first resource that is not held, or -1.
func (s *State) firstMissing(resources []Resource) int {
	return slices.IndexFunc(resources, func(resource Resource) bool { return !slices.Contains(s.Held, resource.ID) })
}

func (s *State) any(match func(*Task) bool) bool {
	for _, task := range s.Tasks {
		if match(task) {
			return true
		}
	}
	return false
}

func (t *Task) alive() bool { return t.Phase == Starting || t.Phase == Running }
