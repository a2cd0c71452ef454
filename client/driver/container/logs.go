package container

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/containerd/errdefs"

	"github.com/drover/drover/internal/retry"
)

const (
	// logSilence is how long the last reading of a log may yield nothing.
	logSilence = 10 * time.Second
	logBatch   = 32 << 10
)

// collector copies a container's output from its engine into the task's log files.
type collector struct {
	// finish has it read to the end once more, and abort stops it at once.
	finish, abort context.CancelFunc
	done          chan struct{}
	err           error
}

// collect returns the task's collector, which it starts if need be, or nil if logs are disabled.
func (d *Driver) collect(t *task, e *engine) *collector {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.collector != nil || t.rec.Logs.Disabled || t.rec.Final != nil || t.destroyed {
		return t.collector
	}
	life, abort := context.WithCancel(d.life)
	following, finish := context.WithCancel(life)
	c := &collector{finish: finish, abort: abort, done: make(chan struct{})}
	copier := newCopier(d.front, e, t.rec, t.dir)
	_ = copier.open() // so that the files exist when Start returns; copy tries again, and reports
	work := func() {
		defer close(c.done)
		defer copier.close()
		warn := func(err error) {
			d.config.Logger.Warn("cannot collect a container's output", "container", copier.rec.Name, "error", err)
		}
		for warned := false; following.Err() == nil; retry.Sleep(following, time.Second) {
			err := copier.copy(following, true, func() {})
			if err != nil && !warned && following.Err() == nil && !isGone(err) {
				warn(err)
			}
			warned = err != nil
		}
		// Engines drop the last lines from a stream that follows.
		if err := copier.copyRest(life); life.Err() != nil || errors.Is(err, errUnreachable) {
			c.err = err
		} else if err != nil && !isGone(err) {
			warn(err)
		}
	}
	if !d.spawn(work) {
		copier.close()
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

// copier reads the engine's log of one container, again and again, and writes each byte once.
type copier struct {
	engine  *engine
	rec     record
	front   front
	dir     string
	marks   *os.File
	streams [2]logStream
}

func newCopier(f front, e *engine, rec record, dir string) *copier {
	c := &copier{front: f, engine: e, rec: rec, dir: dir}
	for i, name := range []string{"stdout", "stderr"} {
		c.streams[i] = newLogStream(i, rec.Task+"."+name, rec.Logs)
	}
	return c
}

func (c *copier) open() (err error) {
	if c.marks == nil {
		if c.marks, err = os.OpenFile(filepath.Join(c.dir, "log-marks"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	return errors.Join(c.streams[0].resume(c.marks), c.streams[1].resume(c.marks))
}

func (c *copier) close() {
	c.marks.Close()
	c.streams[0].files.Close()
	c.streams[1].files.Close()
}

func (c *copier) copyRest(ctx context.Context) (err error) {
	for range 2 {
		attempt, cancel := context.WithCancel(ctx)
		silence := time.AfterFunc(logSilence, cancel)
		err = c.copy(attempt, false, func() { silence.Reset(logSilence) })
		gaveUp := attempt.Err() != nil
		silence.Stop()
		if cancel(); err == nil || gaveUp {
			break
		}
	}
	return err
}

func (c *copier) copy(ctx context.Context, follow bool, alive func()) error {
	if err := c.open(); err != nil {
		return err
	}
	body, next, err := c.source(ctx, follow)
	if err != nil {
		return err
	}
	defer body.Close()
	entries := bufio.NewReaderSize(body, logBatch)
	for {
		stream, entry, err := next(entries)
		if len(entry) > 0 {
			c.streams[stream].add(entry)
		}
		if err != nil || entries.Buffered() == 0 || len(c.streams[stream].batch) >= logBatch {
			if failure := errors.Join(c.streams[0].flush(c.marks), c.streams[1].flush(c.marks)); failure != nil {
				return failure
			}
		}
		if alive(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
