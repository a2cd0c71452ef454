package handover

import (
	"context"
	"time"
)

// Helpers are upstream's processes beside one task. Each method succeeds if they are gone, and can be repeated.
type Helpers interface {
	// StopLogging returns when the log files have all that the helpers have read, and they read no more.
	// Whoever calls it must hold the task's FIFOs open, if the task writes to them.
	StopLogging(ctx context.Context) error
	// End makes them exit, and leaves the task alone. It also leaves the Executor, which the keeper ends.
	End(ctx context.Context) error
	// Executor has only what is there now.
	Executor() Executor
}

// Executor is the parent of a raw_exec, exec or java task.
type Executor struct {
	PID    int
	Socket string
	// Logmon is the PID of the helper that reads the task's FIFOs, or 0.
	Logmon int
}

// AskExit waits until the executor at a socket tells how its task ended.
type AskExit func(ctx context.Context, socket string) (Exit, error)

// Exit is how a task ended.
type Exit struct {
	// Code is the exit code, or 128 plus the Signal.
	Code, Signal int
	OOMKilled    bool
	Time         time.Time
}

// ExecutorLog is the file that an executor makes in its task's directory, just before the task's first start.
const ExecutorLog = "executor.out"

// FIFOName is that of the FIFO in the log directory to which a task writes a stream, "stdout" or "stderr".
func FIFOName(task, stream string) string { return "." + task + "." + stream + ".fifo" }

// CgroupNames are what a task's own cgroups are called, in v1 and in v2.
func CgroupNames(allocID, task string) []string {
	return []string{allocID + "." + task, allocID + "." + task + ".scope"}
}
