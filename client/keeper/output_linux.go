package keeper

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/blocking"
	"github.com/drover/drover/client/logfile"
)

// streamSuffixes end the names of a task's FIFOs and of its logs.
var streamSuffixes = []string{".stdout", ".stderr"}

// buffers are borrowed for one read, so a quiet task holds none.
var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// stream copies one FIFO into its log files.
type stream struct {
	task    *task
	fifo    *os.File
	log     *logfile.Writer
	failing bool
	stopped chan struct{}
}

// openStdio returns descriptors 0 to 2 of a new task, and starts copying its
// output. The caller closes what is returned, also after an error.
func (t *task) openStdio(ctx context.Context, user *User) (stdio []uintptr, err error) {
	open := func(path string, mode int) error {
		fd, err := unix.Open(path, mode|unix.O_CLOEXEC, 0)
		if err != nil {
			return &os.PathError{Op: "open", Path: path, Err: err}
		}
		stdio = append(stdio, uintptr(fd))
		return nil
	}
	if err := open(os.DevNull, unix.O_RDONLY); err != nil {
		return stdio, err
	}
	for _, suffix := range streamSuffixes {
		path := os.DevNull
		if !t.Logs.Disabled {
			path = t.path(suffix)
			if err := t.createStream(ctx, suffix, user); err != nil {
				return stdio, err
			}
		}
		// As a reader of its own FIFO, a task whose keeper died is held up
		// instead of being killed by SIGPIPE.
		if err := open(path, unix.O_RDWR); err != nil {
			return stdio, err
		}
	}
	return stdio, nil
}

func (t *task) createStream(ctx context.Context, suffix string, user *User) error {
	path := t.path(suffix)
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	// Opening /dev/stdout checks the permissions of the FIFO behind it.
	if user != nil {
		if err := os.Chown(path, int(user.UID), int(user.GID)); err != nil {
			return err
		}
	}
	log := t.newLog(suffix)
	if err := blocking.Run(ctx, log.Open); err != nil {
		if errors.Is(err, logfile.ErrSettings) {
			return Invalid(err)
		}
		return err
	}
	return t.copyStream(suffix, log)
}

func (t *task) resumeOutput() {
	if t.Foreign != nil {
		t.resumeForeign()
		return
	}
	for _, suffix := range streamSuffixes {
		if err := t.copyStream(suffix, t.newLog(suffix)); !errors.Is(err, fs.ErrNotExist) {
			t.warn("resuming its logs", err)
		}
	}
}

func (t *task) newLog(suffix string) *logfile.Writer {
	return &logfile.Writer{Dir: t.Logs.Dir, Name: t.ID.Task + suffix, MaxFiles: t.Logs.MaxFiles, MaxBytes: t.Logs.MaxFileBytes}
}

func (t *task) copyStream(suffix string, log *logfile.Writer) error {
	// As a writer too, the keeper never sees the end of the file.
	fifo, err := os.OpenFile(t.path(suffix), os.O_RDWR|unix.O_NONBLOCK, 0)
	if err != nil {
		log.Close()
		return err
	}
	t.copyFrom(fifo, log)
	return nil
}

func (t *task) copyFrom(fifo *os.File, log *logfile.Writer) {
	s := &stream{task: t, fifo: fifo, log: log, stopped: make(chan struct{})}
	t.streams = append(t.streams, s)
	go s.copy()
}

// closeOutput writes out what is left in the FIFOs and removes them.
func (t *task) closeOutput() {
	for _, s := range t.streams {
		_ = s.fifo.SetReadDeadline(time.Unix(1, 0))
	}
	for _, s := range t.streams {
		t.warn("not waiting for the rest of its output", logfile.Await(context.Background(), s.stopped, s.log))
	}
	t.streams = nil
	for _, suffix := range streamSuffixes {
		t.warn("removing its FIFO", removeIfPresent(t.path(suffix)))
	}
}

// copy runs until the read deadline passes, and then empties the FIFO.
func (s *stream) copy() {
	defer close(s.stopped)
	defer s.fifo.Close()
	defer s.log.Close()

	raw, err := s.fifo.SyscallConn()
	for err == nil {
		err = raw.Read(func(fd uintptr) bool { return s.move(fd) > 0 })
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		s.task.warn("reading its output", err)
		return
	}
	// Drain only what is in the FIFO now: a process outside the task may hold it and never stop writing.
	_ = raw.Control(func(fd uintptr) {
		left, _ := unix.IoctlGetUint32(int(fd), unix.TIOCINQ)
		for moved := 0; moved < int(left); {
			n := s.move(fd)
			if n == 0 {
				return
			}
			moved += n
		}
	})
}

// move copies one buffer and returns its length. Output that cannot be written
// is dropped, so that a full disk stops neither the task nor the keeper.
func (s *stream) move(fd uintptr) int {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	n, _ := unix.Read(int(fd), buffer[:])
	if n <= 0 {
		return 0
	}
	_, err := s.log.Write(buffer[:n])
	if !s.failing {
		s.task.warn("dropping its output", err)
	}
	s.failing = err != nil
	return n
}
