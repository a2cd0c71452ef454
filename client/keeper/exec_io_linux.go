package keeper

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/creack/pty"
	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/internal/panics"
)

// execIO carries the input and output of a command that runs in a task.
type execIO struct {
	command *driver.Command
	logger  hclog.Logger
	// stdio are the command's ends of the pipes or the terminal. input and outputs are the agent's.
	stdio   []*os.File
	input   *os.File
	outputs []*os.File

	copying sync.WaitGroup
	closed  chan struct{}
}

func newExecIO(command *driver.Command, user *User, logger hclog.Logger) (*execIO, error) {
	w := &execIO{command: command, logger: logger, closed: make(chan struct{})}
	open := w.openPipes
	if command.TTY {
		open = w.openTerminal
	}
	if err := open(); err != nil {
		w.close()
		return nil, fmt.Errorf("connecting the command: %w", err)
	}
	if user != nil {
		for _, file := range w.stdio {
			// Only needed for opening /dev/stdout and the like.
			_ = file.Chown(int(user.UID), -1)
		}
	}
	return w, nil
}

func (w *execIO) openPipes() error {
	for fd := range 3 {
		reader, writer, err := os.Pipe()
		if err != nil {
			return err
		}
		if fd == unix.Stdin {
			w.stdio, w.input = append(w.stdio, reader), writer
		} else {
			w.stdio, w.outputs = append(w.stdio, writer), append(w.outputs, reader)
		}
	}
	return nil
}

func (w *execIO) openTerminal() error {
	blocking, terminal, err := pty.Open()
	if err != nil {
		return err
	}
	defer blocking.Close()
	w.stdio = []*os.File{terminal, terminal, terminal}
	// Deadlines work only on a descriptor that is non-blocking when os.NewFile gets it.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = unix.SetNonblock(fd, true)
	w.input = os.NewFile(uintptr(fd), "terminal")
	w.outputs = []*os.File{w.input}

	size := driver.TerminalSize{Height: 24, Width: 80}
	select {
	case first, ok := <-w.command.Resize:
		if ok {
			size = first
		}
	default:
	}
	w.resize(size)
	return err
}

func (w *execIO) resize(size driver.TerminalSize) {
	if raw, err := w.input.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Height, Col: size.Width})
		})
	}
}

// start begins to copy, once the command has its ends.
func (w *execIO) start() {
	closeAll(w.stdio)
	for i, output := range w.outputs {
		to := []io.Writer{w.command.Stdout, w.command.Stderr}[i]
		if to == nil {
			to = io.Discard
		}
		w.copying.Go(w.guard(func() { relay(to, output) }))
	}
	go w.guard(w.feed)()
	if w.command.TTY {
		go w.guard(w.followResizes)()
	}
}

// guard ends the command's input after a panic, so that it does not wait for more.
func (w *execIO) guard(work func()) func() {
	return panics.Guard(w.logger, "a command's input and output", work, func(error) { w.input.Close() })
}

func (w *execIO) feed() {
	if w.command.Stdin != nil {
		// A command need not read all of it.
		_, _ = io.Copy(w.input, w.command.Stdin)
	}
	if !w.command.TTY {
		w.input.Close()
	}
}

func (w *execIO) followResizes() {
	for {
		select {
		case size, ok := <-w.command.Resize:
			if !ok {
				return
			}
			w.resize(size)
		case <-w.closed:
			return
		}
	}
}

// close writes out what the command has left, and does not wait for a daemon
// that it started to let go of the pipes.
func (w *execIO) close() {
	close(w.closed)
	for _, output := range w.outputs {
		_ = output.SetReadDeadline(time.Unix(1, 0))
	}
	w.copying.Wait()
	closeAll(w.stdio)
	closeAll(w.outputs)
	w.input.Close()
}

// relay copies until the end or the read deadline, and then what is waiting.
// If to fails, closing from keeps the command from blocking for ever.
func relay(to io.Writer, from *os.File) {
	defer from.Close()
	if _, err := io.Copy(to, struct{ io.Reader }{from}); !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	const largestPipe = 1 << 20
	if raw, err := from.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = io.CopyN(to, readyBytes(fd), largestPipe) })
	}
}

// readyBytes reads a descriptor that does not block, and ends where it would.
type readyBytes uintptr

func (fd readyBytes) Read(buffer []byte) (int, error) {
	if n, _ := unix.Read(int(fd), buffer); n > 0 {
		return n, nil
	}
	return 0, io.EOF
}
