package command

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// stopFlags are the flags that "job stop" and "alloc stop" share.
type stopFlags struct {
	detach, noShutdownDelay bool
	timeout                 time.Duration
}

func (s *stopFlags) flags(f *flagSet) {
	f.bool(&s.detach, "detach", "Print the evaluation's ID and return, without waiting for anything to end.")
	f.bool(&s.noShutdownDelay, "no-shutdown-delay",
		"Skip the shutdown_delay of groups and tasks. Connections that are still being sent to them will fail.")
	f.duration(&s.timeout, "timeout=<duration>",
		"Give up waiting after this long, and exit 1. The stop stays in force and no task is killed sooner. "+
			"By default the wait lasts as long as the nodes are alive.")
	f.verbose()
}

func (s *stopFlags) check() error {
	if s.detach && s.timeout > 0 {
		return usagef("The -timeout flag cannot be used with -detach, which does not wait")
	}
	return nil
}

// errTimeout is the cause of a context that -timeout ended.
var errTimeout = errors.New("timed out")

// bound makes Ctrl-C and -timeout cancel c.ctx, until restore is called.
func (s *stopFlags) bound(c *call) (restore func()) {
	release := c.catchInterrupt()
	if s.timeout == 0 {
		return release
	}
	var cancel func()
	c.ctx, cancel = context.WithTimeoutCause(c.ctx, s.timeout, fmt.Errorf("%w after %s", errTimeout, s.timeout))
	return func() {
		cancel()
		release()
	}
}

// stopRequestTimeout bounds the request that makes a stop.
const stopRequestTimeout = time.Minute

// stopContext is for that request. Cutting it short, as -timeout and Ctrl-C do
// with the wait, would leave open whether the stop is in force.
func (c *call) stopContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(c.ctx), stopRequestTimeout)
}

// A stop is one that the servers have accepted.
type stop struct {
	namespace, jobID string
	allocID          string // set when only this allocation was stopped
	evalID           string // empty when there was nothing to schedule
	index            uint64 // of the write
}

// followStopEval reports on the evaluation of a stop. Neither its outcome nor
// its deployment says whether the work has stopped, so it fails only when the
// agent is gone.
func (c *call) followStopEval(s stop) error {
	if s.evalID == "" {
		return nil
	}
	_, err := c.followEval(s.namespace, s.evalID)
	if errors.Is(err, errNoAnswer) {
		return failf("%w\nThe stop stays in force.", err)
	}
	if err != nil && c.ctx.Err() == nil && !isNotFound(err) {
		c.warnf("%v", err)
	}
	return nil
}
