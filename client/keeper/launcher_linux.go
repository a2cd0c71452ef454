package keeper

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/keeper/internal/fence"
	"github.com/drover/drover/client/keeper/jail"
)

// launchFlag follows Mode in a launcher: a run of this binary that does what is
// too much for the time between fork and exec, and then becomes the program.
const launchFlag = "-launch"

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func launcherArgs() []string { return []string{os.Args[0], Mode, launchFlag} }

// launchRequest tells a launcher what to run. It is sent over a socket, since arguments are
// public and a task's environment must not affect a process that is still root.
type launchRequest struct {
	Spec Spec
	// Join is set for a command that runs in an existing task.
	Join *joinTarget
}

// joinTarget is the running task that a command joins.
type joinTarget struct {
	Fence fence.Fence
	// Namespaces counts the descriptors to enter, which follow firstConnFD.
	Namespaces int
}

// newSocketPair returns both ends of the socket that a child gets as firstConnFD.
func newSocketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs = os.NewFile(uintptr(pair[1]), "socket")
	if ours, err = connFromFD(pair[0]); err != nil {
		theirs.Close()
	}
	return ours, theirs, err
}

// send returns once the launcher has called exec, which closes the socket.
func (o launchRequest) send(ctx context.Context, launcher net.Conn) error {
	defer context.AfterFunc(ctx, func() { launcher.Close() })()
	var refusal response
	err := gob.NewEncoder(launcher).Encode(o)
	if err == nil {
		err = gob.NewDecoder(launcher).Decode(&refusal)
	}
	switch {
	case err == nil:
		return refusal.err()
	case errors.Is(err, io.EOF):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return fmt.Errorf("the launcher ended early: %w", err)
	}
}

// launch returns only if it fails.
func launch(parent net.Conn) {
	// Namespaces, capabilities and affinity belong to the thread that will exec.
	runtime.LockOSThread()
	var o launchRequest
	if gob.NewDecoder(parent).Decode(&o) == nil {
		_ = gob.NewEncoder(parent).Encode(failure(o.execute()))
	}
}

func (o launchRequest) execute() error {
	spec := o.Spec
	if o.Join != nil {
		if err := o.Join.join(spec); err != nil {
			return err
		}
	} else if err := spec.Jail.Build(); err != nil {
		return fmt.Errorf("building the task's root: %w", err)
	} else if err := jail.ReopenNull(); err != nil {
		return err
	}
	if err := dropPrivileges(spec); err != nil {
		return fmt.Errorf("changing to the task's user: %w", err)
	}
	if o.Join != nil {
		// Kill the command if the agent dies. This comes after the change of user, which resets it.
		_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
	}
	if err := unix.Chdir(spec.WorkDir); err != nil {
		return Invalid(fmt.Errorf("entering the working directory %q: %w", spec.WorkDir, explainDenial(spec, err)))
	}
	path, err := lookPath(spec.Path, spec.Env)
	if err != nil {
		return Invalid(err)
	}
	return execFailure(path, spec.WorkDir, explainDenial(spec, syscall.Exec(path, spec.Args, spec.Env)))
}

func explainDenial(spec Spec, err error) error {
	if errors.Is(err, unix.EACCES) && spec.Jail != nil && spec.Jail.Capabilities&(1<<unix.CAP_DAC_OVERRIDE) == 0 {
		return fmt.Errorf(`%w (cap_add = ["dac_override"] lets a task use files that are closed to its user)`, err)
	}
	return err
}

func (c *joinTarget) join(spec Spec) error {
	// As for a task, a score that the host refuses is no reason to fail.
	_ = setScore("self", spec.OOMScoreAdj)
	if _, err := pin(spec.Cores); err != nil {
		return fmt.Errorf("moving to cores %v: %w", spec.Cores, err)
	}
	// Threads share their root directory, and setns refuses to change a shared one.
	if c.Namespaces > 0 {
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
	}
	if err := errors.Join(eachInherited(unix.CloseOnExec), resetSignals(), c.Fence.Join()); err != nil {
		return fmt.Errorf("joining the task: %w", err)
	}
	for i := range c.Namespaces {
		if err := unix.Setns(firstConnFD+1+i, 0); err != nil {
			return fmt.Errorf("entering the task's namespaces: %w", err)
		}
	}
	return nil
}

func dropPrivileges(spec Spec) error {
	if spec.Jail == nil {
		return setUser(spec.User)
	}
	// Until the exec, the task's processes must not reach into this one.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	return spec.Jail.Restrict(func() error { return setUser(spec.User) })
}

func setUser(user *User) error {
	if user == nil {
		return nil
	}
	groups := make([]int, len(user.Groups))
	for i, gid := range user.Groups {
		groups[i] = int(gid)
	}
	if err := errors.Join(syscall.Setgroups(groups), syscall.Setgid(int(user.GID))); err != nil {
		return err
	}
	return syscall.Setuid(int(user.UID))
}

// lookPath searches the task's PATH, and then the usual places.
func lookPath(command string, env []string) (string, error) {
	if strings.Contains(command, "/") {
		return command, nil
	}
	search := defaultPath
	if i := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") }); i >= 0 {
		search = strings.TrimPrefix(env[i], "PATH=") + ":" + search
	}
	for dir := range strings.SplitSeq(search, ":") {
		path := filepath.Join(dir, command)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", fmt.Errorf("binary %q could not be found", command)
}
