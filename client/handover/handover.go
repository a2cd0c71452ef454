// Package handover describes what upstream's client left running on a node, in Drover's own terms.
// Package nomad/upstream fills it in, and the runner, the drivers and the providers adopt it.
package handover

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Node is all that one client had.
type Node struct {
	Allocs []*Alloc
}

// Alloc is an allocation as upstream's client last knew it.
type Alloc struct {
	// Assigned has its Job.
	Assigned *model.Allocation
	Tasks    map[string]*Task
}

// Task is one task of an Alloc.
type Task struct {
	State api.TaskState
	// Start is nil unless upstream had started the task and not seen it end.
	Start *Start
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
}
