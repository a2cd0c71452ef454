package output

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
	"strconv"
	"time"

	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/internal/retry"
)

const (
	// logOverlap is how far back a stream is resumed, since engines round the time that they are given.
	logOverlap   = 2 * time.Second
	longestEntry = 1 << 20
)

// polling looks at a log file less often the longer it has not grown.
var polling = retry.Backoff{First: 10 * time.Millisecond, Max: 250 * time.Millisecond}

// nextEntry returns a whole entry of stdout (0) or stderr (1). It starts with its time and a space.
type nextEntry func(*bufio.Reader) (stream int, entry []byte, err error)

// source opens the engine's log at or before the last write of each stream. With last set, it gives only so many entries.
func (c *Copier) source(ctx context.Context, follow bool, last int) (io.ReadCloser, nextEntry, error) {
	if c.from.File != "" {
		file, err := os.Open(c.from.File)
		return &growingFile{File: file, ctx: ctx, follow: follow}, nextFileEntry, err
	}
	query := url.Values{"stdout": {"1"}, "stderr": {"1"}, "timestamps": {"1"}, "follow": {strconv.FormatBool(follow)}}
	if from := min(c.streams[0].seen.Time, c.streams[1].seen.Time); from > 0 {
		query.Set("since", strconv.FormatInt(time.Unix(0, from).Add(-logOverlap).Unix(), 10))
	}
	if last > 0 {
		query.Set("tail", strconv.Itoa(last))
	}
	body, err := c.from.Engine.Send(ctx, engine.Request{Method: http.MethodGet, Path: c.from.APIRoot + "/containers/" + c.from.Container + "/logs", Query: query})
	if c.from.Raw {
		return body, nextTerminalLine, err
	}
	return body, nextFrame, err
}

func nextFrame(r *bufio.Reader) (stream int, entry []byte, err error) {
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
		return 0, nil, io.ErrUnexpectedEOF
	}
	if kind := header[0]; kind == 1 || kind == 2 {
		return int(kind) - 1, entry, nil
	}
	return 0, nil, fmt.Errorf("the engine says: %s", bytes.TrimSpace(entry))
}

// nextTerminalLine reads Docker's log of a terminal, in which each piece of a long line repeats the line's time.
func nextTerminalLine(r *bufio.Reader) (stream int, line []byte, err error) {
	if line, err = nextLine(r); err != nil && !errors.Is(err, io.EOF) {
		return 0, nil, err
	}
	if at, _, ok := cutTime(line); ok {
		line = append(line[:len(at):len(at)], bytes.ReplaceAll(line[len(at):], at, nil)...)
	}
	return 0, line, err
}

// nextFileEntry reads podman's file, whose lines are "TIME STREAM F text", with P for text that ends no line.
func nextFileEntry(r *bufio.Reader) (stream int, entry []byte, err error) {
	line, err := nextLine(r)
	parts := bytes.SplitN(line, []byte(" "), 4)
	if err != nil || len(parts) < 4 {
		return 0, nil, err
	}
	if string(parts[1]) == "stderr" {
		stream = 1
	}
	if string(parts[2]) == "P" {
		parts[3] = bytes.TrimSuffix(parts[3], []byte("\n"))
	}
	return stream, append(line[:len(parts[0])+1], parts[3]...), nil
}

// nextLine cuts a line that is longer than longestEntry.
func nextLine(r *bufio.Reader) (line []byte, err error) {
	for len(line) < longestEntry {
		piece, err := r.ReadSlice('\n')
		if line = append(line, piece...); !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
	return line, nil
}

// growingFile reads a log file, and with follow set whatever is added to it or takes its place.
type growingFile struct {
	*os.File
	ctx    context.Context
	follow bool
}

func (f *growingFile) Read(p []byte) (int, error) {
	for idle := 0; ; idle++ {
		// Asked before the read, so that nothing is added to the old file after it.
		replaced := f.follow && f.replaced()
		n, err := f.File.Read(p)
		if !f.follow || !errors.Is(err, io.EOF) {
			return n, err
		}
		if replaced {
			next, err := os.Open(f.Name())
			if err != nil {
				return 0, err
			}
			f.Close()
			f.File = next
		} else if f.ctx.Err() != nil {
			return 0, f.ctx.Err()
		} else {
			retry.Sleep(f.ctx, polling.Delay(idle))
		}
	}
}

func (f *growingFile) replaced() bool {
	named, errNamed := os.Stat(f.Name())
	open, errOpen := f.Stat()
	return errNamed == nil && errOpen == nil && !os.SameFile(named, open)
}
