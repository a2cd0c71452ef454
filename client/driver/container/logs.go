package container

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/containerd/errdefs"

	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/output"
	"github.com/drover/drover/internal/retry"
)

// collector copies a container's output from its engine into the task's log files.
type collector struct {
	// finish has it read to the end once more, and abort stops it at once.
	finish, abort context.CancelFunc
	done          chan struct{}
	err           error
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
	c := &collector{finish: finish, abort: abort, done: make(chan struct{})}
	rec := t.rec
	root, framed := d.dialect.logsPath()
	from := output.Source{Engine: e, Container: rec.Container, File: rec.LogFile, APIRoot: root, Raw: rec.TTY && !framed}
	copier := output.NewCopier(from, rec.Task, rec.Logs, t.dir)
	_ = copier.Open() // so that the files exist when Start returns; Follow tries again, and reports
	work := func() {
		defer close(c.done)
		defer copier.Close()
		warn := func(err error) {
			d.config.Logger.Warn("cannot collect a container's output", "container", rec.Name, "error", err)
		}
		for warned := false; following.Err() == nil; retry.Sleep(following, time.Second) {
			err := copier.Follow(following)
			if err != nil && !warned && following.Err() == nil && !isGone(err) {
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
	}
	if !d.spawn(work) {
		copier.Close()
		c.err = d.life.Err()
		close(c.done)
	}
	t.collector = c
	return c
}

func isGone(err error) bool { return errdefs.IsNotFound(err) || errors.Is(err, os.ErrNotExist) }

// drain reports whether all output of an ended container was copied before ctx ended.
func (c *collector) drain(ctx context.Context) (bool, error) {
	if c == nil {
		return true, nil
	}
	c.finish()
	select {
	case <-c.done:
		return true, c.err
	case <-ctx.Done():
		return false, nil
	}
}

func (t *task) stopCollecting() {
	t.mu.Lock()
	c := t.collector
	t.mu.Unlock()
	if c == nil {
		return
	}
	c.abort()
	<-c.done
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.collector == c {
		t.collector = nil
	}
}
