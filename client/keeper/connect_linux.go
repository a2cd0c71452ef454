package keeper

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/internal/retry"
)

// firstConnFD is where a new keeper finds its connection to the agent.
const firstConnFD = 3

const maxCrashFileBytes = 1 << 20

// connect reaches the keeper of dir, and starts one if there is none.
func connect(ctx context.Context, dir string, logger hclog.Logger) (*link, error) {
	const pause = 10 * time.Millisecond
	for waited := time.Duration(0); ; waited += pause {
		conn, keeper, err := dial(dir)
		if err != nil && lockHolder(dir) == 0 {
			if conn, keeper, err = spawnKeeper(dir); err != nil {
				return nil, err
			}
		}
		if err == nil {
			return &link{session: newSession(ctx, conn, logger), keeper: keeper, sendingCores: make(chan struct{}, 1)}, nil
		}
		// A keeper that holds the lock and does not listen is starting, leaving or stuck.
		if waited < silenceTimeout {
			retry.Sleep(ctx, pause)
			err = ctx.Err()
		} else {
			waited, err = 0, killKeeper(ctx, findKeeper(lockHolder(dir)))
		}
		if err != nil {
			return nil, err
		}
	}
}

func dial(dir string) (net.Conn, process, error) {
	conn, err := withSocketAddr(dir, func(addr *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix("unix", nil, addr)
	})
	if err != nil {
		return nil, nil, err
	}
	pid, err := ownPeer(conn)
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return conn, findKeeper(pid), nil
}

// spawnKeeper hands the new keeper a ready connection. So nobody has to poll
// for its socket, and it notices an agent that dies at once.
func spawnKeeper(dir string) (net.Conn, process, error) {
	conn, theirs, err := newSocketPair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()

	cmd := &exec.Cmd{
		Path:        selfExe,
		Args:        []string{os.Args[0], Mode, dir},
		Dir:         "/",
		ExtraFiles:  []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	// A full disk must not keep the keeper from starting.
	if crashes, err := openCrashFile(dir); err == nil {
		defer crashes.Close()
		cmd.Stderr = crashes
	}
	if err := cmd.Start(); err != nil {
		conn.Close()
		return nil, nil, fmt.Errorf("starting the keeper: %w", err)
	}
	child := &childKeeper{process: cmd.Process, reaped: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(child.reaped)
	}()
	return conn, child, nil
}

func connFromFD(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		conn.Close()
		return nil, errors.New("not a Unix socket")
	}
	return unixConn, nil
}

func openCrashFile(dir string) (*os.File, error) {
	path, flags := filepath.Join(dir, crashFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > maxCrashFileBytes {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(path, flags, 0o600)
}

// childKeeper is a keeper that this agent started.
type childKeeper struct {
	process *os.Process
	reaped  chan struct{}
}

func (k *childKeeper) kill() error {
	if err := k.process.Kill(); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (k *childKeeper) wait(ctx context.Context) error {
	select {
	case <-k.reaped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *childKeeper) retire(dir string) error { return findKeeper(k.process.Pid).retire(dir) }

// foundKeeper is a keeper that an earlier agent started.
type foundKeeper struct{ id proc.ID }

func findKeeper(pid int) foundKeeper {
	// If it has exited, the zero ID is returned, which counts as gone.
	id, _ := proc.Identify(pid)
	return foundKeeper{id}
}

func (k foundKeeper) retire(dir string) error        { return retire(dir, k.id) }
func (k foundKeeper) kill() error                    { return k.id.Signal(unix.SIGKILL) }
func (k foundKeeper) wait(ctx context.Context) error { return k.id.Wait(ctx) }
