package allocfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/internal/retry"
)

const (
	frameBytes  = 64 << 10
	followPause = 100 * time.Millisecond
)

// StreamRequest says which part of a file to send.
type StreamRequest struct {
	Path string
	// Offset counts from the first byte, or with FromEnd back from the last.
	Offset  int64
	FromEnd bool
	// Follow goes on until the path no longer leads to the file.
	Follow bool
}

type stream struct {
	path   string
	file   *os.File
	offset int64
	buffer []byte
	emit   func(*api.StreamFrame) error
}

// Stream emits a file in frames, whose Offset is where they end.
func Stream(ctx context.Context, dir allocdir.Dir, request StreamRequest, emit func(*api.StreamFrame) error) error {
	file, info, err := Open(dir, request.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	s := &stream{path: request.Path, file: file, offset: min(request.Offset, info.Size()), buffer: make([]byte, frameBytes), emit: emit}
	if request.FromEnd {
		s.offset = info.Size() - s.offset
	}
	for {
		// Asked before reading, so that the last bytes cannot be missed.
		deleted := request.Follow && !leadsTo(dir, request.Path, info)
		if err := s.catchUp(ctx); err != nil || !request.Follow {
			return err
		}
		if deleted {
			return emit(&api.StreamFrame{File: s.path, Offset: s.offset, FileEvent: "file deleted"})
		}
		if !retry.Sleep(ctx, followPause) {
			return ctx.Err()
		}
	}
}

func leadsTo(dir allocdir.Dir, name string, file fs.FileInfo) bool {
	found, err := resolve(dir, name)
	if err != nil {
		return false
	}
	defer found.Close()
	return os.SameFile(found.info, file)
}

// catchUp sends what the file holds now, so that a fast writer cannot keep it going.
func (s *stream) catchUp(ctx context.Context) error {
	info, err := s.file.Stat()
	if err != nil {
		return failure(s.path, err)
	}
	if info.Size() < s.offset {
		s.offset = 0
		if err := s.emit(&api.StreamFrame{File: s.path, FileEvent: "file truncated"}); err != nil {
			return err
		}
	}
	for s.offset < info.Size() && ctx.Err() == nil {
		n, err := s.file.ReadAt(s.buffer, s.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return failure(s.path, err)
		} else if n == 0 {
			break
		}
		s.offset += int64(n)
		if err := s.emit(&api.StreamFrame{File: s.path, Offset: s.offset, Data: slices.Clone(s.buffer[:n])}); err != nil {
			return err
		}
	}
	return ctx.Err()
}
