package model

import (
	"iter"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Group is a task group of one version of a job, in plain values. It is derived
// from the job's Spec, shared by all readers, and never stored, sent or changed.
type Group struct {
	Name  string
	Count int
	Tasks []*Task

	Update        UpdatePolicy
	Migrate       MigratePolicy
	Reschedule    ReschedulePolicy
	Disconnect    DisconnectPolicy
	ShutdownDelay time.Duration

	Demand Demand
	// KeepsDisk says that a successor takes over the ephemeral disk: it is sticky or migrates.
	KeepsDisk   bool
	NetworkMode string
	HasServices bool

	// Volumes are the `volume` blocks by label. CSIVolumes has the labels of
	// those of type csi, and HostVolumes the blocks of type host, both in order.
	Volumes           map[string]*api.VolumeRequest
	CSIVolumes        []string
	HostVolumes       []*api.VolumeRequest
	HasPerAllocVolume bool

	// The job's rules are shared by its groups and merged when read. A copy in
	// each group would take memory in proportion to groups times rules.
	jobRules *placementRules
	ownRules placementRules
}

// Task is a task of a Group, in plain values.
type Task struct {
	Name   string
	Driver string

	// Hook is empty for a main task, or else one of the api.TaskLifecycleHook constants.
	Hook string
	// Sidecar says that a prestart or poststart task runs as long as the main tasks.
	Sidecar bool
	Leader  bool
	Restart RestartPolicy

	ShutdownDelay time.Duration
	KillTimeout   time.Duration
	// KillSignal is empty unless the job sets it.
	KillSignal string

	// CPU does not count if Cores is set.
	CPU, Cores int
	// MemoryMB includes a secrets directory whose size the job sets.
	MemoryMB, MemoryMaxMB int

	// CSIPlugin is nil unless the task is one.
	CSIPlugin *api.TaskCSIPluginConfig
}

// UpdatePolicy is a group's `update` block.
type UpdatePolicy struct {
	// Defined is false if the group has no such block.
	Defined          bool
	MaxParallel      int
	Canary           int
	AutoRevert       bool
	AutoPromote      bool
	ProgressDeadline time.Duration
	Health           HealthPolicy
}

// MigratePolicy is a group's `migrate` block.
type MigratePolicy struct {
	// Defined is false if the group has no such block.
	Defined     bool
	MaxParallel int
	Health      HealthPolicy
}

// HealthPolicy says when a new allocation counts as healthy.
type HealthPolicy struct {
	// Check is "checks", "task_states" or "manual".
	Check          string
	MinHealthyTime time.Duration
	Deadline       time.Duration
}

// ReschedulePolicy is a group's `reschedule` block. The zero value never reschedules.
type ReschedulePolicy struct {
	Attempts      int
	Unlimited     bool
	Interval      time.Duration
	Delay         time.Duration
	MaxDelay      time.Duration
	DelayFunction string
}

// Disabled reports whether the policy allows no attempt at all.
func (p ReschedulePolicy) Disabled() bool { return !p.Unlimited && p.Attempts == 0 }

// HasAttemptsLeft reports whether an allocation with this history may be rescheduled.
func (p ReschedulePolicy) HasAttemptsLeft(history []Reschedule, failedAt time.Time) bool {
	used := 0
	for _, attempt := range history {
		if failedAt.Sub(attempt.Time) < p.Interval {
			used++
		}
	}
	return p.Unlimited || used < p.Attempts
}

// DisconnectPolicy is a group's `disconnect` block, or the defaults if it has none.
type DisconnectPolicy struct {
	// LostAfter is how long an allocation may wait for a silent node.
	LostAfter         time.Duration
	StopOnClientAfter time.Duration
	Replace           bool
	Reconcile         api.ReconcileOption
}

// RestartPolicy is a task's `restart` block.
type RestartPolicy struct {
	Attempts int
	Interval time.Duration
	Delay    time.Duration
	Mode     string
}

// Demand is what one allocation of a group needs from its node.
type Demand struct {
	// Amounts leaves out the CPU of reserved cores, which depends on the node.
	Amounts Amounts
	Cores   int
	// Ports have no HostIP, and no Value unless they are static. Static ports
	// come first, so that no dynamic one is given their numbers.
	Ports []Port
	// Phases has, by Phase, the demand of the tasks that run in it. It is nil if
	// all tasks run at the same time.
	Phases []Demand
}

// Phase is a part of an allocation's life. A phase's tasks have ended before the
// next begins, unless they belong to that as well.
type Phase int

// The phases, in order.
const (
	PhasePrestart Phase = iota
	PhaseMain
	PhasePoststop
	Phases // the number of them
)

// Phases returns the first and the last phase in which the task runs.
func (t *Task) Phases() (first, last Phase) {
	switch {
	case t.IsPoststop():
		return PhasePoststop, PhasePoststop
	case t.Hook != api.TaskLifecycleHookPrestart:
		return PhaseMain, PhaseMain
	case t.Sidecar:
		return PhasePrestart, PhaseMain
	}
	return PhasePrestart, PhasePrestart
}

// Constraint is a condition that a node must meet.
type Constraint struct {
	api.Constraint
	// OfJob makes distinct_hosts and distinct_property count the allocations of all groups.
	OfJob bool
}

// Affinity is a condition that makes a node more attractive, or less if Weight is negative.
type Affinity struct {
	api.Constraint
	Weight int
}

// Spread asks for allocations to be distributed over the values of a node attribute.
type Spread struct {
	Attribute string
	Weight    int
	Targets   []api.SpreadTarget
}

type placementRules struct {
	constraints []Constraint
	affinities  []Affinity
	spreads     []Spread
}

// Constraints yields those of the job, of the group and of its tasks, in that order.
func (g *Group) Constraints() iter.Seq[*Constraint] {
	return eachOfBoth(g.jobRules.constraints, g.ownRules.constraints)
}

// Affinities yields those of the job, of the group and of its tasks, in that order.
func (g *Group) Affinities() iter.Seq[*Affinity] {
	return eachOfBoth(g.jobRules.affinities, g.ownRules.affinities)
}

// Spreads yields those of the job and then those of the group.
func (g *Group) Spreads() iter.Seq[*Spread] {
	return eachOfBoth(g.jobRules.spreads, g.ownRules.spreads)
}

func eachOfBoth[T any](first, second []T) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, list := range [...][]T{first, second} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// Task returns the named task, or nil.
func (g *Group) Task(name string) *Task {
	for _, task := range g.Tasks {
		if task.Name == name {
			return task
		}
	}
	return nil
}

// PoststopGrace is how long stop_on_client_after lets poststop tasks run before their kill signal.
const PoststopGrace = 30 * time.Second

// capped keeps a sum of absurd delays from wrapping round.
func capped(d time.Duration) time.Duration { return min(d, 1<<59) }

// SelfStopTime is the longest that the tasks can outlive their client's contact with
// the servers. It is 0 without stop_on_client_after.
func (g *Group) SelfStopTime() time.Duration {
	if g.Disconnect.StopOnClientAfter <= 0 {
		return 0
	}
	var poststop time.Duration
	for _, task := range g.Tasks {
		if task.IsPoststop() {
			poststop = max(poststop, PoststopGrace+capped(task.KillTimeout))
		}
	}
	return capped(g.Disconnect.StopOnClientAfter) + g.StopTime() + poststop
}

// StopTime is the longest that it takes to stop all tasks but the poststop ones.
func (g *Group) StopTime() time.Duration {
	// The leader stops first, then the other tasks, and then the sidecars.
	var leader, others, sidecars time.Duration
	for _, task := range g.Tasks {
		switch stop := capped(task.ShutdownDelay) + capped(task.KillTimeout); {
		case task.IsPoststop():
		case task.Leader:
			leader = stop
		case task.Sidecar:
			sidecars = max(sidecars, stop)
		default:
			others = max(others, stop)
		}
	}
	return capped(g.ShutdownDelay) + leader + others + sidecars
}

// IsMain reports whether the task has no lifecycle hook.
func (t *Task) IsMain() bool { return t.Hook == "" }

// IsPoststop reports whether the task runs after all others have ended.
func (t *Task) IsPoststop() bool { return t.Hook == api.TaskLifecycleHookPoststop }

// HostMode is the network mode in which tasks use the host's network as it is.
const HostMode = "host"

// NetworkMode is "host", "bridge", "none" or "cni/NAME".
func NetworkMode(group *api.TaskGroup) string {
	if len(group.Networks) == 0 || deref(group.Networks[0]).Mode == "" {
		return HostMode
	}
	return group.Networks[0].Mode
}

// HasConstraint reports whether the constraint is among those of the group, its job or its tasks.
func (g *Group) HasConstraint(wanted api.Constraint) bool {
	return slices.ContainsFunc(slices.Collect(g.Constraints()), func(c *Constraint) bool { return c.Constraint == wanted })
}
