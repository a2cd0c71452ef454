package driver

import (
	"context"
	"io"
	"time"
)

// Isolation is how much of the host's file system a driver's tasks see.
type Isolation int

const (
	// OnHost tasks see all of it, and inherit the agent's environment.
	OnHost Isolation = iota
	// InChroot tasks have their directory as root, and inherit the agent's environment.
	InChroot
	// InImage tasks have an image as root, and inherit nothing.
	InImage
)

// Isolator is a driver whose tasks find their directories at /alloc, /local and /secrets.
type Isolator interface {
	Isolation() Isolation
}

// IsolationOf is OnHost for a driver that is no Isolator.
func IsolationOf(d Driver) Isolation {
	if isolator, ok := d.(Isolator); ok {
		return isolator.Isolation()
	}
	return OnHost
}

// Preparer is a driver with slow work to do before a start, such as pulling an image.
type Preparer interface {
	// Prepare sets its own deadline, and is cancelled by a stop. Each call of
	// progress becomes a task event and what the task is shown to wait for.
	Prepare(ctx context.Context, task *Task, progress func(message string)) error
}

// Stopper is a driver that knows how to ask a task to exit, where the job names no kill_signal.
type Stopper interface {
	// Stop is like Signal. It does not wait.
	Stop(ctx context.Context, id TaskID) error
}

// NetworkOwner is a driver whose tasks can join only a namespace that it made.
type NetworkOwner interface {
	// CreateNetwork returns the allocation's namespace, which holds only loopback
	// when new. If it was lost, say with the engine, the result has a new Holder.
	CreateNetwork(ctx context.Context, allocID, hostname string) (*Network, error)
	// DestroyNetwork succeeds if there is none.
	DestroyNetwork(ctx context.Context, allocID string) error
}

// Execer is a driver that can run a command beside a running task.
type Execer interface {
	// Exec runs the command with the task's user, environment, namespaces and
	// limits. It returns the exit code once all output is written. When ctx ends,
	// the command is ended too.
	Exec(ctx context.Context, id TaskID, command *Command) (int, error)
}

// Command is something to run beside a task.
type Command struct {
	Args []string
	// Stdin may be nil. Exec does not wait for its end.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// TTY gives the command a terminal, all of whose output goes to Stdout.
	TTY    bool
	Resize <-chan TerminalSize
}

// TerminalSize is in characters.
type TerminalSize struct{ Height, Width uint16 }

// Meter is a driver that can measure a running task.
type Meter interface {
	// Usage returns at once, with counters. Rates are the caller's to work out.
	Usage(ctx context.Context, id TaskID) (Usage, error)
}

// Usage is what all processes of a task use.
type Usage struct {
	UserTime, SystemTime time.Duration
	ThrottledPeriods     uint64
	ThrottledTime        time.Duration

	// These are bytes, and zero where the driver cannot tell.
	Memory, PeakMemory, RSS, Cache, Swap uint64
}
