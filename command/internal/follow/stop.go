package follow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover/drover/command/internal/cli"
)

// StopFlags are the flags that "job stop" and "alloc stop" share.
type StopFlags struct {
	Detach, NoShutdownDelay bool
	timeout                 time.Duration
}

func (s *StopFlags) Flags(f *cli.FlagSet) {
	f.Bool(&s.Detach, "detach", "Print the evaluation's ID and return, without waiting for anything to end.")
	f.Bool(&s.NoShutdownDelay, "no-shutdown-delay",
		"Skip the shutdown_delay of groups and tasks. Connections that are still being sent to them will fail.")
	f.Duration(&s.timeout, "timeout=<duration>",
		"Give up waiting after this long, and exit 1. The stop stays in force and no task is killed sooner. "+
			"By default the wait lasts as long as the nodes are alive.")
	f.Verbose()
}

// Check refuses flags that contradict each other.
func (s *StopFlags) Check() error {
	if s.Detach && s.timeout > 0 {
		return cli.Usagef("The -timeout flag cannot be used with -detach, which does not wait")
	}
	return nil
}

// errTimeout is the cause of a context that -timeout ended.
var errTimeout = errors.New("timed out")

// LimitWait makes Ctrl-C and -timeout cancel c.Ctx, until restore is called.
func (s *StopFlags) LimitWait(c *cli.Call) (restore func()) {
	release := c.CatchInterrupt()
	if s.timeout == 0 {
		return release
	}
	var cancel func()
	c.Ctx, cancel = context.WithTimeoutCause(c.Ctx, s.timeout, fmt.Errorf("%w after %s", errTimeout, s.timeout))
	return func() {
		cancel()
		release()
	}
}

// stopRequestTimeout bounds the request that makes a stop.
const stopRequestTimeout = time.Minute

// StopContext returns the context for the request that makes a stop. Neither -timeout
// nor Ctrl-C cancels it, since that would leave open whether the stop is in force.
func StopContext(c *cli.Call) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(c.Ctx), stopRequestTimeout)
}

// A Stop is a stop of a job or an allocation that the servers have accepted.
type Stop struct {
	Namespace, JobID string
	AllocID          string // set when only this allocation was stopped
	EvalID           string // empty when there was nothing to schedule
	Index            uint64 // of the write
}

// StopEval reports on the evaluation of a stop. Neither its outcome nor
// its deployment says whether the work has stopped, so it fails only when the
// agent is gone.
func StopEval(c *cli.Call, s Stop) error {
	if s.EvalID == "" {
		return nil
	}
	_, err := evaluation(c, s.Namespace, s.EvalID)
	if errors.Is(err, errNoAnswer) {
		return cli.Failf("%w\nThe stop stays in force.", err)
	}
	if err != nil && c.Ctx.Err() == nil && !cli.IsNotFound(err) {
		c.Warnf("%v", err)
	}
	return nil
}
