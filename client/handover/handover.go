// Package handover describes what upstream's client left running on a node, in Drover's own terms.
// Package nomad/upstream fills it in, and the runner, the drivers and the providers adopt it.
package handover

import (
	"context"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Node is all that one client had.
type Node struct {
	// Digest is that of the database which this was read from.
	Digest string
	Allocs []*Alloc
	// Meta is the dynamic meta. A nil value hides a key of the configuration.
	Meta        map[string]*string
	HostVolumes []HostVolume
	// Warnings name what was found and is left behind.
	Warnings []string
	// EndPlugins, which may be nil, ends the processes of external drivers, and leaves their tasks alone.
	EndPlugins func(context.Context) error
}

// Alloc is an allocation as upstream's client last knew it.
type Alloc struct {
	// Assigned has its Job. Its Observed is what the servers had last heard, as far as the client knew.
	Assigned *model.Allocation
	// Tasks has each task of the group.
	Tasks map[string]*Task
	// Prepared says that upstream had set up all that the group needs, such as its network and volumes.
	// Otherwise it may have set up any part.
	Prepared bool
	// Health is nil until it was found healthy or unhealthy.
	Health *model.Health
	// Network is nil unless a task was started in a network namespace of the group's.
	Network   *Network
	CSIMounts []CSIMount

	Credentials Credentials
	// ServicePrefix starts the IDs of its services, in Consul and in the servers' catalog.
	ServicePrefix string
	// LastSeen is a time at which upstream's client still ran, shortly before its end.
	LastSeen time.Time
}

// Ended reports whether upstream had seen every task end for good. It may have released any part of what they needed.
func (a *Alloc) Ended() bool {
	for _, task := range a.Tasks {
		if task.State.State != model.TaskDead {
			return false
		}
	}
	return true
}

// Network is the namespace that the tasks of an Alloc share.
type Network struct {
	Path string
	// Holder is the ID of the container that has the namespace, if docker made it.
	Holder string
}

// Task is one task of an Alloc.
type Task struct {
	State api.TaskState
	// Start is nil unless upstream had started the task and not seen it end.
	Start *Start
	// HasDirectory says that upstream had built the task's directory, which it never does twice.
	HasDirectory bool
	// HasArtifacts and HasPayload say that all of these are in the task's directory.
	HasArtifacts, HasPayload bool
}

// Start is one run of a task, which may have ended since.
type Start struct {
	StartedAt time.Time
	// Env is what the task was started with.
	Env map[string]string
	// PID is the main process of a raw_exec, exec or java task.
	PID int
	// ContainerID is set for a docker or podman task.
	ContainerID string
	Helpers     Helpers
	// IP is empty unless the driver gave the task a network. Ports is its port_map, and
	// Advertise makes that the address of its services.
	IP        string
	Ports     map[string]int
	Advertise bool
}
