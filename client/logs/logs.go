// Package logs reads a task's output across its rotated files.
package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/internal/retry"
)

const (
	frameBytes = 64 << 10
)

// polling has a follower look less often while nothing comes.
var polling = retry.Backoff{First: 10 * time.Millisecond, Max: 200 * time.Millisecond}

// Request says what to read.
type Request struct {
	Dir allocdir.Dir
	// Name is a file's name without its index: "web.stdout".
	Name string
	// Offset counts from the first byte that is kept, or with FromEnd back from the last.
	Offset  int64
	FromEnd bool
	// Writing, if set, asks to follow. It reports whether more output may come,
	// and a channel that is closed when that may have changed.
	Writing func() (bool, <-chan struct{})
}

type reader struct {
	Request
	root *os.Root
	emit func(*api.StreamFrame) error

	// file is number index, or nil if that has not been opened.
	file   *os.File
	index  int64
	offset int64
	buffer []byte
	// sent counts the frames.
	sent int
}

// Read emits the output in frames, whose Offset is where they end in their File.
func Read(ctx context.Context, request Request, emit func(*api.StreamFrame) error) error {
	root, err := request.Dir.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	r := &reader{Request: request, root: root, emit: emit, buffer: make([]byte, frameBytes)}
	defer r.closeFile()
	if err := r.seek(); err != nil {
		return err
	}
	if r.Writing == nil {
		return r.catchUp(ctx)
	}
	return r.follow(ctx)
}

func (r *reader) follow(ctx context.Context) error {
	for idle := 0; ; idle++ {
		// Asked before reading, so that the last bytes cannot be missed.
		writing, changed := r.Writing()
		before := r.sent
		if err := r.catchUp(ctx); err != nil || !writing {
			return err
		}
		if r.sent != before {
			idle = 0
		}
		if !retry.SleepOr(ctx, polling.Delay(idle), changed) {
			return ctx.Err()
		}
	}
}

func (r *reader) send(frame *api.StreamFrame) error {
	r.sent++
	return r.emit(frame)
}

func (r *reader) path(index int64) string {
	return path.Join(allocdir.Logs, r.Name+"."+strconv.FormatInt(index, 10))
}

// list returns the indexes of the files, in order.
func (r *reader) list() (indexes []int64, err error) {
	dir, err := r.root.OpenFile(allocdir.Logs, allocdir.ReadFlags, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // deleted, and back with the next output
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(0)
	for _, entry := range entries {
		index, err := strconv.ParseUint(strings.TrimPrefix(entry.Name(), r.Name+"."), 10, 62)
		if err == nil && entry.Type().IsRegular() && entry.Name() == path.Base(r.path(int64(index))) {
			indexes = append(indexes, int64(index))
		}
	}
	slices.Sort(indexes)
	return indexes, err
}

// seek finds the file and the place in it that the request's offset means.
func (r *reader) seek() error {
	indexes, err := r.list()
	if err != nil {
		return err
	}
	sizes, total := make([]int64, len(indexes)), int64(0)
	for i, index := range indexes {
		if info, err := r.root.Lstat(r.path(index)); err == nil {
			sizes[i] = info.Size()
			total += info.Size()
		}
	}
	skip := min(r.Offset, total)
	if r.FromEnd {
		skip = total - skip
	}
	for i, index := range indexes {
		if r.index, r.offset = index, skip; skip < sizes[i] {
			break
		}
		skip -= sizes[i]
	}
	return nil
}

// catchUp sends all that has been written. It lists before it reads: a file
// that has a successor is complete.
func (r *reader) catchUp(ctx context.Context) error {
	indexes, err := r.list()
	if err != nil {
		return err
	}
	deleted := r.deleted()
	if err := r.drain(ctx); err != nil {
		return err
	}
	if deleted {
		r.closeFile()
		// With no file to go on from, a restarted task begins again at 0.
		if r.file, r.offset = nil, 0; len(indexes) == 0 {
			r.index = 0
		}
	}
	for _, index := range indexes {
		if index < r.index || (index == r.index && r.file != nil) {
			continue
		}
		if err := r.open(index); errors.Is(err, fs.ErrNotExist) {
			continue // rotated away meanwhile
		} else if err != nil {
			return err
		}
		if err := r.drain(ctx); err != nil {
			return err
		}
	}
	return nil
}

// deleted reports whether the open file has lost its name, which a new one may take.
func (r *reader) deleted() bool {
	if r.file == nil {
		return false
	}
	open, err := r.file.Stat()
	named, errNamed := r.root.Lstat(r.path(r.index))
	return err == nil && (errors.Is(errNamed, fs.ErrNotExist) || errNamed == nil && !os.SameFile(open, named))
}

func (r *reader) open(index int64) error {
	file, err := r.root.OpenFile(r.path(index), allocdir.ReadFlags, 0)
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return fmt.Errorf("%s is not a plain file", r.path(index))
	}
	if r.closeFile(); index != r.index {
		r.offset = 0
	}
	r.file, r.index = file, index
	return nil
}

func (r *reader) closeFile() {
	if r.file != nil {
		r.file.Close()
	}
}

func (r *reader) drain(ctx context.Context) error {
	if r.file == nil {
		return nil
	}
	if info, err := r.file.Stat(); err == nil && info.Size() < r.offset {
		r.offset = 0
		if err := r.send(&api.StreamFrame{File: r.path(r.index), FileEvent: "file truncated"}); err != nil {
			return err
		}
	}
	for ctx.Err() == nil {
		n, err := r.file.ReadAt(r.buffer, r.offset)
		if r.offset += int64(n); n > 0 {
			if err := r.send(&api.StreamFrame{File: r.path(r.index), Offset: r.offset, Data: slices.Clone(r.buffer[:n])}); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}
