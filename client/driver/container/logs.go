package container

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/containerd/errdefs"

	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/output"
	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/internal/retry"
)

// collector copies a container's output from its engine into the task's log files.
type collector struct {
	// finish has it read to the end once more, and abort stops it at once.
	finish, abort context.CancelFunc
	copier        *output.Copier
	// opened closes after the first try at making the log files.
	opened, done chan struct{}
	err          error
}

// collect returns the task's collector, which it starts if need be, or nil if logs are disabled.
func (d *Driver) collect(t *task, e *engine.Engine) *collector {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.collector != nil || t.rec.Logs.Disabled || t.rec.Final != nil || t.destroyed {
		return t.collector
	}
	life, abort := context.WithCancel(d.life)
	following, finish := context.WithCancel(life)
	rec := t.rec
	copier := newCopier(d.dialect, e, t, rec)
	c := &collector{finish: finish, abort: abort, copier: copier, opened: make(chan struct{}), done: make(chan struct{})}
	markOpened := sync.OnceFunc(func() { close(c.opened) })
	work := func() {
		defer abort()
		defer copier.Close()
		viaEngine, leaveEngine := context.WithCancel(following)
		defer leaveEngine()
		orphaned := output.Rescue(life, following, rec.Pipes, leaveEngine)
		_ = copier.Open() // Follow tries again, and reports
		markOpened()
		warn := func(err error) {
			d.config.Logger.Warn("cannot collect a container's output", "container", rec.Name, "error", err)
		}
		for warned := false; viaEngine.Err() == nil; retry.Sleep(viaEngine, time.Second) {
			err := copier.Follow(viaEngine)
			if err != nil && !warned && viaEngine.Err() == nil && !isGone(err) {
				warn(err)
			}
			warned = err != nil
		}
		// Engines drop the last lines from a stream that follows.
		if err := copier.CopyRest(life); life.Err() != nil || errors.Is(err, engine.ErrUnreachable) {
			c.err = err
		} else if err != nil && !isGone(err) {
			warn(err)
		}
		copier.Relay(life, orphaned, warn)
	}
	end := func() {
		markOpened()
		close(c.done)
	}
	if !d.spawn(func() {
		defer end()
		panics.Guard(d.config.Logger, "the collection of a container's output", work, func(error) { t.dropCollector(c) })()
	}) {
		c.err = d.life.Err()
		end()
	}
	t.collector = c
	return c
}

func newCopier(f dialect, e *engine.Engine, t *task, rec record) *output.Copier {
	root, framed := f.logsPath()
	from := output.Source{Engine: e, Container: rec.Container, File: rec.LogFile, APIRoot: root, Raw: rec.TTY && !framed}
	return output.NewCopier(from, rec.Task, rec.Logs, t.dir)
}

func isGone(err error) bool { return errdefs.IsNotFound(err) || errors.Is(err, os.ErrNotExist) }

// awaitFiles makes the log files exist by the time that Start returns.
func (c *collector) awaitFiles(ctx context.Context) {
	if c != nil {
		_ = c.copier.Await(ctx, c.opened) // logs that hang do not keep a task from running
	}
}

// drain reports whether all output of an ended container was copied, or given up on, before ctx ended.
func (c *collector) drain(ctx context.Context) (bool, error) {
	if c == nil {
		return true, nil
	}
	c.finish()
	if c.copier.Await(ctx, c.done) != nil {
		return ctx.Err() == nil, nil
	}
	return true, c.err
}

func (t *task) stopCollecting() {
	t.mu.Lock()
	c := t.collector
	t.mu.Unlock()
	if c == nil {
		return
	}
	c.abort()
	if err := c.copier.Await(context.Background(), c.done); err != nil {
		t.logger.Warn("not waiting for the rest of a container's output", "container", t.record().Name, "error", err)
		return
	}
	t.dropCollector(c)
}

// dropCollector has the next inspection start another.
func (t *task) dropCollector(c *collector) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.collector == c {
		t.collector = nil
	}
}
