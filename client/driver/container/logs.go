package container

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/containerd/errdefs"
)

const (
	// logOverlap is how far back a stream is resumed, since engines round the time that they are given.
	logOverlap = 2 * time.Second
	// logSilence is how long the last reading of a log may yield nothing.
	logSilence   = 10 * time.Second
	longestEntry = 1 << 20
	logBatch     = 32 << 10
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
		for warned := false; following.Err() == nil; pause(following, time.Second) {
			err := copier.copy(following, true, func() {})
			if err != nil && !warned && following.Err() == nil && !errdefs.IsNotFound(err) {
				warn(err)
			}
			warned = err != nil
		}
		// Engines drop the last lines from a stream that follows.
		if err := copier.copyRest(life); life.Err() != nil || errors.Is(err, errUnreachable) {
			c.err = err
		} else if err != nil && !errdefs.IsNotFound(err) {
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
	root    string
	framed  bool
	dir     string
	marks   *os.File
	streams [2]logStream
}

func newCopier(f front, e *engine, rec record, dir string) *copier {
	c := &copier{engine: e, rec: rec, dir: dir}
	c.root, c.framed = f.logsPath()
	c.framed = c.framed || !rec.TTY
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
	query := url.Values{"stdout": {"1"}, "stderr": {"1"}, "timestamps": {"1"}, "follow": {strconv.FormatBool(follow)}}
	// A stream that has long been silent holds this back, but then nothing of its last write is missed.
	if from := min(c.streams[0].seen.Time, c.streams[1].seen.Time); from > 0 {
		query.Set("since", strconv.FormatInt(time.Unix(0, from).Add(-logOverlap).Unix(), 10))
	}
	body, err := c.engine.send(ctx, request{method: http.MethodGet, path: c.root + "/containers/" + c.rec.Container + "/logs", query: query})
	if err != nil {
		return err
	}
	defer body.Close()
	entries := bufio.NewReaderSize(body, logBatch)
	for {
		stream, entry, err := c.next(entries)
		if len(entry) > 0 {
			c.streams[stream].add(entry)
		}
		if err != nil || entries.Buffered() == 0 || len(c.streams[stream].batch) >= logBatch {
			if failure := errors.Join(c.streams[0].flush(c.marks), c.streams[1].flush(c.marks)); failure != nil {
				return failure
			}
		}
		if alive(); err == io.EOF { //nolint:errorlint // a stream that was cut wraps it
			return nil
		} else if err != nil {
			return err
		}
	}
}

// next returns a whole entry, which starts with its time.
func (c *copier) next(r *bufio.Reader) (stream int, entry []byte, err error) {
	if !c.framed {
		entry, err = nextLine(r)
		return 0, entry, err
	}
	var header [8]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[4:])
	if size > longestEntry {
		return 0, nil, fmt.Errorf("the engine sent a log entry of %d bytes", size)
	}
	entry = make([]byte, size)
	if _, err := io.ReadFull(r, entry); err != nil {
		return 0, nil, fmt.Errorf("the log was cut off: %w", err)
	}
	if kind := header[0]; kind == 1 || kind == 2 {
		return int(kind) - 1, entry, nil
	}
	return 0, nil, fmt.Errorf("the engine says: %s", bytes.TrimSpace(entry))
}

// nextLine reads the log of a terminal, in which each piece of a long line repeats the line's time.
func nextLine(r *bufio.Reader) (line []byte, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull) && len(line) < longestEntry; {
		var piece []byte
		piece, err = r.ReadSlice('\n')
		line = append(line, piece...)
	}
	if errors.Is(err, bufio.ErrBufferFull) {
		err = nil
	} else if err != nil && err != io.EOF { //nolint:errorlint // as in copy
		return nil, err
	}
	if at, _, ok := cutTime(line); ok {
		line = append(line[:len(at):len(at)], bytes.ReplaceAll(line[len(at):], at, nil)...)
	}
	return line, err
}
