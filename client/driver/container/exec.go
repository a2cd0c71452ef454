package container

import (
	"cmp"
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/process"
	"github.com/drover/drover/internal/retry"
)

// execCallTimeout bounds each call about a command, but not the command.
const execCallTimeout = 30 * time.Second

var errNotRunning = errors.New("the task is not running")

func (d *Driver) running(id driver.TaskID) (e *engine.Engine, containerID string, err error) {
	t := d.tasks.find(id)
	if t == nil {
		return nil, "", errNotRunning
	}
	rec := t.record()
	if !rec.Launched || rec.Final != nil {
		return nil, "", errNotRunning
	}
	e, err = d.engineAt(rec.Socket)
	return e, rec.Container, err
}

// Exec implements driver.Execer.
func (d *Driver) Exec(ctx context.Context, id driver.TaskID, command *driver.Command) (int, error) {
	e, containerID, err := d.running(id)
	if err != nil {
		return 0, err
	} else if len(command.Args) == 0 {
		return 0, errors.New("there is no command to run")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	setUp, done := context.WithTimeout(ctx, execCallTimeout)
	defer done()
	made, err := e.ExecCreate(setUp, containerID, client.ExecCreateOptions{
		Cmd: command.Args, TTY: command.TTY, AttachStdin: command.Stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return 0, e.Simplify(err)
	}
	stream, err := e.ExecAttach(setUp, made.ID, client.ExecAttachOptions{TTY: command.TTY})
	if err == nil {
		err = d.relayIO(ctx, e, made.ID, stream.HijackedResponse, command)
	}
	code := 0
	if err == nil {
		code, err = exitCodeOf(ctx, e, made.ID)
	}
	if err != nil {
		killCommand(ctx, e, made.ID, containerID)
		return 0, cmp.Or(ctx.Err(), e.Simplify(err))
	}
	return code, nil
}

// relayIO copies a command's input and output, and returns when the output ends.
func (d *Driver) relayIO(ctx context.Context, e *engine.Engine, execID string, stream client.HijackedResponse, command *driver.Command) (err error) {
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	if command.Stdin != nil {
		go func() {
			d.survive(func() { _, _ = io.Copy(stream.Conn, command.Stdin) }) // the command may well end first
			if !command.TTY {                                                // where the end of input would end the output too
				_ = stream.CloseWrite()
			}
		}()
	}
	stdout, stderr := cmp.Or(command.Stdout, io.Discard), cmp.Or(command.Stderr, io.Discard)
	if command.TTY {
		go d.survive(func() { followSize(ctx, e, execID, command.Resize) })
		_, err = io.Copy(stdout, stream.Reader)
	} else {
		_, err = stdcopy.StdCopy(stdout, stderr, stream.Reader)
	}
	if errors.Is(err, syscall.ECONNRESET) { // the engine has closed with input unread
		return nil
	}
	return err
}

func followSize(ctx context.Context, e *engine.Engine, execID string, sizes <-chan driver.TerminalSize) {
	for {
		select {
		case <-ctx.Done():
			return
		case size, open := <-sizes:
			if !open {
				return
			}
			// The first size can come before the engine has the terminal.
			for range 20 {
				_, err := e.ExecResize(ctx, execID, client.ExecResizeOptions{Height: uint(size.Height), Width: uint(size.Width)})
				if err == nil || !retry.Sleep(ctx, 50*time.Millisecond) {
					break
				}
			}
		}
	}
}

// exitCodeOf waits, since a command can close its output before it ends.
func exitCodeOf(ctx context.Context, e *engine.Engine, execID string) (int, error) {
	polling := retry.Backoff{First: 5 * time.Millisecond, Max: time.Second}
	for attempt := 0; ; attempt++ {
		call, cancel := context.WithTimeout(ctx, execCallTimeout)
		found, err := e.ExecInspect(call, execID, client.ExecInspectOptions{})
		if cancel(); err != nil || !found.Running {
			return found.ExitCode, err
		}
		if !retry.Sleep(ctx, polling.Delay(attempt)) {
			return 0, ctx.Err()
		}
	}
}

// killCommand kills a command itself, since engines have no call for that.
func killCommand(ctx context.Context, e *engine.Engine, execID, containerID string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	for {
		found, err := e.ExecInspect(ctx, execID, client.ExecInspectOptions{})
		if found.PID != 0 && found.Running {
			process.KillTree(found.PID, containerID)
		}
		// Without a process ID, it may be about to start.
		if err != nil || found.PID != 0 || found.ExitCode != 0 || !retry.Sleep(ctx, 50*time.Millisecond) {
			return
		}
	}
}
