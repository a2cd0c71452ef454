// Package driver is the contract between the client and whatever runs a task.
//
// Events are hints and inspection is truth: Wait may be late or never return,
// so callers also Inspect. Every call takes a context with a deadline, and
// every call can safely be repeated.
package driver

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/drover/drover/model"
)

// ErrInvalidTask marks a Start failure that no retry can mend, such as a bad
// config or an unknown user.
var ErrInvalidTask = errors.New("invalid task")

// Driver starts, watches and ends tasks of one kind.
type Driver interface {
	// Name is the value of a task's driver field.
	Name() string

	// Fingerprint says whether the driver can run tasks on this node.
	Fingerprint(ctx context.Context) Fingerprint

	// Start launches the task. If this ID was started before, it launches
	// nothing and returns the status of that start.
	Start(ctx context.Context, task *Task) (Status, error)

	// Inspect looks at the task now. An error means that the truth cannot be
	// known, never that the task is gone.
	Inspect(ctx context.Context, id TaskID) (Status, error)

	// Wait returns when the task is no longer Running, or ctx ends.
	Wait(ctx context.Context, id TaskID) (Status, error)

	// Signal sends a signal, named as in a job file, to the task. A task that
	// is already gone is success.
	Signal(ctx context.Context, id TaskID, signal string) error

	// Kill ends every process of the task at once. A task that is already gone
	// is success.
	Kill(ctx context.Context, id TaskID) error

	// Destroy kills what is left of the task and forgets it, exit record
	// included. Afterwards it is Absent.
	Destroy(ctx context.Context, id TaskID) error
}

// TaskID names one start of one task. A restart is a new attempt.
type TaskID struct {
	AllocID string
	Task    string
	Attempt int
}

func (id TaskID) String() string {
	return id.AllocID + "/" + id.Task + "/" + strconv.Itoa(id.Attempt)
}

// Task is all that a driver needs to start a task. Its strings are already
// interpolated.
type Task struct {
	ID     TaskID
	Config map[string]any
	Env    map[string]string
	User   string

	// Dir is the task's directory on the host.
	Dir string
	// SharedDir is the host's path of the directory that the group's tasks share.
	SharedDir string
	// RootFiles are those that the job wants root to own, relative to the parent of Dir.
	RootFiles []string
	Logs      Logs
	Owner     Owner

	Surroundings
	// Ports are all those of the allocation.
	Ports []model.Port
	// KillSignal is empty unless the job names one.
	KillSignal string

	CPU         int64
	Cores       []uint16
	MemoryMB    int64
	MemoryMaxMB int64
}

// Owner names what a task belongs to, for labels.
type Owner struct {
	Namespace, JobID, JobName, ParentJobID, Group string
	NodeID, NodeName                              string
}

// Logs says where a task's output goes: Dir/TASK.stdout.N and Dir/TASK.stderr.N.
type Logs struct {
	Disabled     bool
	Dir          string
	MaxFiles     int
	MaxFileBytes int64
}

// State is how far one start of a task has come.
type State string

const (
	// Absent means never started, or destroyed.
	Absent State = "absent"
	// Running means that a process of the task may exist.
	Running State = "running"
	// Exited means that no process is left and all output is in the log files.
	Exited State = "exited"
)

// Status is what a driver saw.
type Status struct {
	State      State
	StartedAt  time.Time
	FinishedAt time.Time
	Exit       Exit
	// Address is set for a running task that has a network of its driver's making.
	Address *Address `json:",omitempty"`
}

// Exit is how a task ended.
type Exit struct {
	// Code is the exit code, or 128 plus the signal that ended the task.
	Code      int
	Signal    int
	OOMKilled bool
	// Unknown is set when the task is gone but its exit code was lost.
	Unknown bool
}

// Succeeded reports whether the task is known to have exited with code 0.
func (e Exit) Succeeded() bool {
	return e == Exit{}
}

// Fingerprint is what a driver reports about itself to the scheduler.
type Fingerprint struct {
	Detected    bool
	Healthy     bool
	Description string
	// Attributes are node attributes, such as "driver.raw_exec".
	Attributes map[string]string
}
