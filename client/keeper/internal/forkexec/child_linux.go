package forkexec

import (
	"math"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The child has the memory, or a copy of it, but none of the runtime's threads. So the functions here must not
// allocate, grow the stack, store a pointer, write outside the plan or call anything but syscall.RawSyscall6.

const (
	lastSignal  = 64
	sigsetBytes = 8
	// notRun is the exit code of a child that did not get to its program, as in a shell.
	notRun = 127
)

// plan is a Command in the kernel's terms.
type plan struct {
	clone      cloneArgs
	path, dir  *byte
	args, env  []*byte
	credential *syscall.Credential
	groups     *uint32
	openFiles  unix.Rlimit
	// files ends with the socket to the parent, and socket is where that is now.
	files  []uintptr
	socket uintptr
	// lastFD is set if descriptors have to be closed one by one.
	lastFD uintptr

	// A zeroed sigaction is the default action.
	defaultAction [8]uint64
	message       uint32
	// stack is for a child that shares the memory. The linker holds nosplit functions to far less.
	stack [4096]byte
}

// cloneArgs is the argument of clone3.
type cloneArgs struct {
	flags            uint64
	_                [3]uint64
	exitSignal       uint64
	stack, stackSize uint64
	_                [3]uint64
	cgroup           uint64
}

// fork returns only in the parent. Signals are blocked, since Go's handlers must not run in the child.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (p *plan) fork() (pid uintptr, errno syscall.Errno) {
	all, before := uint64(math.MaxUint64), uint64(0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&all)), uintptr(unsafe.Pointer(&before)), sigsetBytes, 0, 0)
	switch flags := uintptr(p.clone.flags | p.clone.exitSignal); {
	case p.clone.flags&unix.CLONE_VM != 0:
		trap, first, second := uintptr(unix.SYS_CLONE), flags, uintptr(p.clone.stack+p.clone.stackSize)
		if p.clone.flags&unix.CLONE_INTO_CGROUP != 0 {
			trap, first, second = unix.SYS_CLONE3, uintptr(unsafe.Pointer(&p.clone)), unsafe.Sizeof(p.clone)
		}
		if result := cloneOnStack(trap, first, second, p); result < 0 {
			errno = syscall.Errno(-result)
		} else {
			pid = uintptr(result)
		}
	case p.clone.flags&unix.CLONE_INTO_CGROUP != 0:
		pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE3, uintptr(unsafe.Pointer(&p.clone)), unsafe.Sizeof(p.clone), 0, 0, 0, 0)
	case runtime.GOARCH == "s390x":
		pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, 0, flags, 0, 0, 0, 0)
	default:
		pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, flags, 0, 0, 0, 0, 0)
	}
	if errno == 0 && pid == 0 {
		runChild(p)
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&before)), 0, sigsetBytes, 0, 0)
	return pid, errno
}

// runChild does not return.
//
//go:nosplit
//go:norace
//go:nocheckptr
func runChild(p *plan) {
	p.message = uint32(p.exec())
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, p.socket, uintptr(unsafe.Pointer(&p.message)), unsafe.Sizeof(p.message), 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, notRun, 0, 0, 0, 0, 0)
}

// exec returns only if it fails.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (p *plan) exec() (errno syscall.Errno) {
	if errno = p.arrangeFiles(); errno != 0 {
		return errno
	}
	if _, _, errno = syscall.RawSyscall6(unix.SYS_SETSID, 0, 0, 0, 0, 0, 0); errno != 0 {
		return errno
	}
	for signal := uintptr(1); signal <= lastSignal; signal++ {
		_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&p.defaultAction)), 0, sigsetBytes, 0, 0)
	}
	var none uint64
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&none)), 0, sigsetBytes, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, uintptr(unsafe.Pointer(&p.openFiles)), 0, 0, 0)

	if n, _, _ := syscall.RawSyscall6(unix.SYS_READ, p.socket, uintptr(unsafe.Pointer(&p.message)), 1, 0, 0, 0); n != 1 {
		return unix.EPIPE
	}
	if errno = p.changeUser(); errno == 0 && p.dir != nil {
		_, _, errno = syscall.RawSyscall6(unix.SYS_CHDIR, uintptr(unsafe.Pointer(p.dir)), 0, 0, 0, 0, 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_EXECVE, uintptr(unsafe.Pointer(p.path)), uintptr(unsafe.Pointer(&p.args[0])), uintptr(unsafe.Pointer(&p.env[0])), 0, 0, 0)
	}
	return errno
}

// arrangeFiles closes the other descriptors now, as the exec may be long in coming
// and the parent's peers must see it close them.
//
//go:nosplit
//go:norace
func (p *plan) arrangeFiles() (errno syscall.Errno) {
	count := uintptr(len(p.files))
	p.socket = p.files[count-1]
	// All move up first, so that none is overwritten before it is in its place.
	for i, fd := range p.files {
		if p.files[i], _, errno = syscall.RawSyscall6(unix.SYS_FCNTL, fd, unix.F_DUPFD_CLOEXEC, count, 0, 0, 0); errno != 0 {
			return errno
		}
	}
	p.socket = p.files[count-1]
	for i, fd := range p.files {
		var flags uintptr
		if fd == p.socket {
			flags = unix.O_CLOEXEC
		}
		if _, _, errno = syscall.RawSyscall6(unix.SYS_DUP3, fd, uintptr(i), flags, 0, 0, 0); errno != 0 {
			return errno
		}
	}
	p.socket = count - 1
	if p.lastFD == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, count, math.MaxInt32, 0, 0, 0, 0)
	}
	for fd := count; fd <= p.lastFD; fd++ {
		_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, fd, 0, 0, 0, 0, 0)
	}
	return errno
}

//go:nosplit
//go:norace
//go:nocheckptr
func (p *plan) changeUser() (errno syscall.Errno) {
	user := p.credential
	if user == nil {
		return 0
	}
	_, _, errno = syscall.RawSyscall6(sysSetgroups, uintptr(len(user.Groups)), uintptr(unsafe.Pointer(p.groups)), 0, 0, 0, 0)
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(sysSetgid, uintptr(user.Gid), 0, 0, 0, 0, 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(sysSetuid, uintptr(user.Uid), 0, 0, 0, 0, 0)
	}
	return errno
}
