package provide

import (
	"context"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/model"
)

// Alloc is an allocation, as providers see it. Its methods are safe for concurrent
// use. Where a task may be "", that stands for the whole group.
type Alloc interface {
	Dir() allocdir.Dir
	// Look returns a snapshot of the allocation.
	Look() View
	// Env builds a task's or the group's environment, with all that is granted.
	Env(task string) (*taskenv.Env, error)

	// Grant replaces what the provider with this ID gives a task or the group. The maps
	// and lists in it must not change afterwards. Grants are not saved.
	Grant(provider, task string, grant Grant)
	// Granted merges all grants to a task and its group.
	Granted(task string) Grant
	// Publish edits what is reported to the servers. That is saved.
	Publish(edit func(*model.Provided))
	// SetChecks gives the health of the allocation's service checks.
	SetChecks(lifecycle.Checks)

	// Note records an event for a task, or for each.
	Note(task, eventType, text string)
	// WaitFor completes "Waiting for ..." during a task's Prepare or Withdraw, or
	// the group's Acquire or Release. It lasts until that returns.
	WaitFor(task, reason string)

	// Restart puts a task through the stop sequence and starts it again. With
	// failure set, the restart policy decides. It returns at once, with
	// lifecycle.ErrNotRunning for a task that is not running or is already stopping.
	Restart(task, reason string, failure bool) error
	// Signal fails in the same cases.
	Signal(ctx context.Context, task, signal, reason string) error
	// Exec fails with lifecycle.ErrNotRunning unless the task is running.
	Exec(ctx context.Context, task string, command *driver.Command) (int, error)
	// Fail stops a task for good, and with it the allocation.
	Fail(task, reason string)
	// Panicked logs a panic, from the deferred call that recovered it, and fails the allocation. See Guard.
	Panicked(title string, cause any)

	// Save stores a value as JSON until the allocation is collected, and returns
	// once it is on disk. Load leaves value alone if nothing was saved.
	Save(key string, value any) error
	Load(key string, value any) (found bool, err error)
}

// Guard wraps the function of a goroutine that works for one allocation, as in
// `group.Go(provide.Guard(alloc, "templates", work))`. Other goroutines use panics.Guard.
func Guard(alloc Alloc, title string, work func()) func() {
	return func() {
		defer func() {
			if cause := recover(); cause != nil {
				alloc.Panicked(title, cause)
			}
		}()
		work()
	}
}

// View is an allocation at one moment.
type View struct {
	// Alloc is the latest assignment. It must not be changed.
	Alloc *model.Allocation
	Tasks map[string]TaskView
	// Ending says that only poststop tasks may still start.
	Ending, Released bool
	// Changed is closed when this, or a grant, may be out of date.
	Changed <-chan struct{}
}

// TaskView is a task at one moment.
type TaskView struct {
	Phase lifecycle.Phase
	// Attempt numbers the latest start.
	Attempt   int
	StartedAt time.Time
	// Stopping says that a running task is in its stop sequence, perhaps to restart.
	Stopping bool
	// Address is set if its driver gave it a network.
	Address *driver.Address
}

// Up reports whether the task runs and is meant to go on.
func (t TaskView) Up() bool { return t.Phase == lifecycle.Running && !t.Stopping }

// Grant is what providers give a task, or tell each other about it.
type Grant struct {
	// The task's env block overrides Env, and TemplateEnv overrides both.
	Env, TemplateEnv map[string]string
	driver.Surroundings

	// NomadToken is the task's default identity.
	NomadToken string
	// Consul and Vault are where the task's templates read, and as whom.
	Consul, Vault *Endpoint
}

// Endpoint is a server, and the credentials for it.
type Endpoint struct {
	// Address is a URL with the scheme http, https or unix.
	Address   string
	Token     string
	Namespace string
	// BasicAuth is "user:password", or empty.
	BasicAuth string

	CAFile, CAPath, CertFile, KeyFile, ServerName string
	SkipVerify                                    bool
}

// Task returns the named task in the latest assignment, or nil.
func (v View) Task(name string) *api.Task { return v.Alloc.TaskSpec(name) }
