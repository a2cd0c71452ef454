// Package output copies a container's output from its engine's log into the task's
// log files. It writes each byte once, also across restarts of the agent.
package output

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/logfile"
)

const (
	// logSilence is how long the last reading of a log may yield nothing.
	logSilence = 10 * time.Second
	logBatch   = 32 << 10
)

// Source says where an engine keeps a container's output.
type Source struct {
	Engine    *engine.Engine
	Container string
	// File, if set, is the engine's own log file, which is read in place of its API.
	File string
	// APIRoot starts the path of the request for logs.
	APIRoot string
	// Raw says that the API sends a terminal's lines as they are, not in frames.
	Raw bool
}

// Copier reads the log of one container as often as it has to.
type Copier struct {
	from        Source
	dir         string
	checkpoints *os.File
	streams     [2]logStream
}

// NewCopier writes the task's log files, and keeps its checkpoints in dir.
func NewCopier(from Source, task string, logs driver.Logs, dir string) *Copier {
	c := &Copier{from: from, dir: dir}
	for i, name := range []string{"stdout", "stderr"} {
		c.streams[i] = newLogStream(i, task+"."+name, logs)
	}
	return c
}

// Open creates the log files, and finds where to resume.
func (c *Copier) Open() (err error) {
	if c.checkpoints == nil {
		if c.checkpoints, err = os.OpenFile(filepath.Join(c.dir, "log-marks"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	return errors.Join(c.streams[0].resume(c.checkpoints), c.streams[1].resume(c.checkpoints))
}

// Close closes the files.
func (c *Copier) Close() {
	c.checkpoints.Close()
	c.streams[0].files.Close()
	c.streams[1].files.Close()
}

// Await waits for the goroutine that uses the Copier to close done, unless a log file hangs.
func (c *Copier) Await(ctx context.Context, done <-chan struct{}) error {
	return logfile.Await(ctx, done, &c.streams[0].files, &c.streams[1].files)
}

// Follow copies until the engine ends the stream or ctx ends.
func (c *Copier) Follow(ctx context.Context) error { return c.copy(ctx, true, func() {}) }

// CopyRest copies to the present end of the log.
func (c *Copier) CopyRest(ctx context.Context) (err error) {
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

func (c *Copier) copy(ctx context.Context, follow bool, alive func()) error {
	if err := c.Open(); err != nil {
		return err
	}
	body, next, err := c.source(ctx, follow, 0)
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
			if failure := errors.Join(c.streams[0].flush(c.checkpoints), c.streams[1].flush(c.checkpoints)); failure != nil {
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
