// Package keeper is the detached process that parents a node's tasks, writes
// their logs and records how they ended, and the agent's client for it.
//
// Tasks outlive both the agent and the keeper. docs/internals/keeper.md tells how.
package keeper

import (
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/keeper/jail"
)

// Mode is the first argument of a process that must call Main and do nothing
// else. Every binary that calls Open has to check for it, test binaries too.
const Mode = "keeper"

// The contents of Config.Dir.
const (
	lockFile   = "keeper.lock"
	socketFile = "keeper.sock"
	crashFile  = "keeper.log"
	tasksDir   = "tasks"
)

// Config says which keeper to use.
type Config struct {
	// Dir holds the keeper's state. It is created, and closed to other users.
	Dir    string
	Logger hclog.Logger
}

// Spec is a process to start.
type Spec struct {
	ID driver.TaskID

	// Path is the absolute path of the program. Args includes its name.
	Path    string
	Args    []string
	Env     []string
	WorkDir string
	// User is nil for the keeper's own user.
	User *User
	Logs driver.Logs
	// Network is the path of a network namespace, or empty for the host's.
	Network string
	// Jail, if any, confines the process. Path and WorkDir are then inside it, and
	// Path may be a name to look for.
	Jail *jail.Jail

	// Foreign is set for a task that upstream started. Of the above, it needs only what a command that is run in it shares.
	Foreign *ForeignRun

	OOMScoreAdj int
	// Cores, if any, are the CPUs that the task runs on.
	Cores []uint16
	// The rest need cgroups. Zero sets nothing.
	CPUShares     int64
	MemoryLimit   int64
	MemoryReserve int64
}

// ForeignRun is a start by upstream, whose process may have ended since.
type ForeignRun struct {
	PID       int
	StartedAt time.Time
	Executor  handover.Executor
	// Monitor, in place of PID, is the process that writes a container's output. Only that output is taken over.
	Monitor int
}

// User is who a process runs as.
type User struct {
	UID, GID uint32
	Groups   []uint32
}
