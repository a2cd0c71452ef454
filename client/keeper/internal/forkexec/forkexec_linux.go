package forkexec

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
)

// Command is a program to run as the leader of a new session, with no signal blocked or ignored.
type Command struct {
	Path, Dir string
	Args, Env []string
	// Files become descriptors 0, 1 and so on. The child keeps no others.
	Files []uintptr
	// Credential is nil to stay the caller's user.
	Credential *syscall.Credential
	// FileLimit is the limit on open files.
	FileLimit  unix.Rlimit
	CloneFlags uintptr
	// CgroupFD is the v2 cgroup to start in, if UseCgroupFD is set.
	UseCgroupFD bool
	CgroupFD    int
	// ShareMemory saves copying the caller's memory, where this architecture can do without. Until its exec, the
	// child then has the caller's oom_score_adj, and a change to either one's changes both.
	ShareMemory bool
}

// Child is a process that waits for a call of Exec. It exits if its parent dies first.
type Child struct {
	PID    int
	socket *os.File
	// plan is in use until the other end of socket closes.
	plan *plan
}

// Fork touches none of the command's files. The child inherits from the calling thread, which must
// be locked. The caller reaps the child, and calls its Exec or Close.
func Fork(command Command) (*Child, error) {
	p, err := newPlan(command)
	if err != nil {
		return nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[1])
	// Without this, a read could not be interrupted.
	_ = unix.SetNonblock(pair[0], true)
	socket := os.NewFile(uintptr(pair[0]), "socket")
	p.files = append(slices.Clone(command.Files), uintptr(pair[1]))

	pid, errno := p.fork()
	if errno != 0 {
		socket.Close()
		return nil, os.NewSyscallError("fork", errno)
	}
	return &Child{PID: int(pid), socket: socket, plan: p}, nil
}

// Exec lets the child go on, and returns once it has called exec or died. A failure
// in the child is a syscall.Errno. If ctx ends first, the caller has to kill the child.
func (c *Child) Exec(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = c.socket.SetDeadline(time.Now()) })()
	var errno uint32
	_, err := c.socket.Write([]byte{0})
	if err == nil {
		err = binary.Read(c.socket, binary.NativeEndian, &errno)
	}
	if errors.Is(err, io.EOF) {
		return c.release()
	}
	c.Close()
	switch {
	case err == nil:
		return syscall.Errno(errno)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return err
	}
}

// Close makes a child exit that has not been told to go on.
func (c *Child) Close() {
	if raw, err := c.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
	go func() {
		// Exec may set its deadline at any time.
		for err := os.ErrDeadlineExceeded; errors.Is(err, os.ErrDeadlineExceeded); {
			_ = c.socket.SetDeadline(time.Time{})
			_, err = io.Copy(io.Discard, c.socket)
		}
		_ = c.release()
	}()
}

func (c *Child) release() error {
	defer runtime.KeepAlive(c.plan)
	return c.socket.Close()
}

func newPlan(c Command) (*plan, error) {
	p := &plan{credential: c.Credential, openFiles: c.FileLimit}
	p.clone = cloneArgs{flags: uint64(c.CloneFlags), exitSignal: uint64(unix.SIGCHLD)}
	if c.UseCgroupFD {
		p.clone.flags, p.clone.cgroup = p.clone.flags|unix.CLONE_INTO_CGROUP, uint64(c.CgroupFD)
	}
	if c.ShareMemory && canShareMemory {
		const forArgument, alignment = 64, 16
		p.clone.flags, p.clone.stack = p.clone.flags|unix.CLONE_VM, uint64(uintptr(unsafe.Pointer(&p.stack)))
		p.clone.stackSize = (p.clone.stack+uint64(len(p.stack))-forArgument)&^(alignment-1) - p.clone.stack
	}
	if c.Credential != nil && len(c.Credential.Groups) > 0 {
		p.groups = &c.Credential.Groups[0]
	}
	var errs [5]error
	p.path, errs[0] = syscall.BytePtrFromString(c.Path)
	if c.Dir != "" {
		p.dir, errs[1] = syscall.BytePtrFromString(c.Dir)
	}
	p.args, errs[2] = syscall.SlicePtrFromStrings(c.Args)
	p.env, errs[3] = syscall.SlicePtrFromStrings(c.Env)
	if !canCloseRange() {
		p.lastFD, errs[4] = lastDescriptor()
	}
	return p, errors.Join(errs[:]...)
}

// canCloseRange is true from Linux 5.9.
var canCloseRange = sync.OnceValue(func() bool { return unix.CloseRange(math.MaxInt32, math.MaxInt32, 0) == nil })

// lastDescriptor allows for some being opened before the fork. Any beyond close at the exec.
func lastDescriptor() (uintptr, error) {
	self, err := proc.Self()
	if err != nil {
		return 0, err
	}
	open, err := self.FileDescriptors()
	return slices.Max(append(open, 0)) + 64, err
}

// OriginalFileLimit is the limit on open files from before Go raised it, which programs that use
// select depend on. Go reveals it only by going back to it for an exec, here one that fails.
// So call it once, before many files are open.
func OriginalFileLimit() (original unix.Rlimit) {
	var raised unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &raised)
	_ = syscall.Exec("", nil, nil)
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &original)
	_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &raised)
	return original
}
