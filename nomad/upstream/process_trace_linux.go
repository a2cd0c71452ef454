//go:build amd64 || arm64

package upstream

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// cutOffFIFOs makes each further read of a FIFO by the helper find the end of the file, until undo. So its copying
// ends between two reads, however fast the task writes. It does nothing where the helper may not be traced.
func (p *helperProcess) cutOffFIFOs() (undo func()) {
	// A helper that has been stopped would never answer.
	_ = p.handle.Signal(unix.SIGCONT)
	t := &tracer{pid: p.PID, fifos: map[uint64]bool{}, null: -1, attached: make(chan struct{})}
	for fd, target := range filesOf(p.PID) {
		if strings.HasSuffix(target, ".fifo") {
			t.fifos[uint64(fd)] = true
		} else if fd == 0 && target == os.DevNull {
			t.null = fd
		}
	}
	if len(t.fifos) == 0 {
		return func() {}
	}
	go t.run()
	<-t.attached
	return func() {
		t.over.Store(true)
		// This wakes the tracer, and means nothing to a Go program.
		_ = p.handle.Signal(unix.SIGURG)
	}
}

// tracer changes the descriptor of a read as it enters the kernel.
type tracer struct {
	pid   int
	fifos map[uint64]bool
	// null takes their place. With -1 the read fails, which also ends a copy.
	null     int
	attached chan struct{}
	over     atomic.Bool
}

// run takes its thread with it, at which the kernel lets the helper go. So it does if the agent dies.
func (t *tracer) run() {
	runtime.LockOSThread()
	if unix.Gettid() == os.Getpid() {
		// The main thread cannot exit. Keep it occupied until another has been found.
		defer runtime.UnlockOSThread()
		go t.run()
		<-t.attached
		return
	}
	t.attach()
	close(t.attached)
	for {
		var status unix.WaitStatus
		// These flags leave the agent's children alone.
		tid, err := unix.Wait4(-1, &status, unix.WCLONE|unix.WNOTHREAD, nil)
		if errors.Is(err, unix.EINTR) || err == nil && !status.Stopped() {
			continue
		} else if err != nil || t.over.Load() && status.StopSignal() == unix.SIGURG {
			return
		}
		deliver := 0
		if event := status >> 16; status.StopSignal() == unix.SIGTRAP|0x80 {
			t.divert(tid)
		} else if event == 0 {
			deliver = int(status.StopSignal())
		}
		_ = unix.PtraceSyscall(tid, deliver)
	}
}

// attach looks again for threads that were started meanwhile. Those of a traced thread are traced from their start.
func (t *tracer) attach() {
	for found := true; found; {
		found = false
		threads, _ := os.ReadDir(procPath(t.pid, "task"))
		for _, thread := range threads {
			tid, _ := strconv.Atoi(thread.Name())
			const options = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACECLONE
			if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(tid), 0, options, 0, 0); errno == 0 {
				found = true
				_ = unix.PtraceInterrupt(tid)
			}
		}
	}
}

func (t *tracer) divert(tid int) {
	// The start of struct ptrace_syscall_info, which came with Linux 5.3.
	var call struct {
		op         uint8
		_          [23]byte
		number, fd uint64
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(tid), unsafe.Sizeof(call), uintptr(unsafe.Pointer(&call)), 0, 0)
	if errno != 0 || call.op != unix.PTRACE_SYSCALL_INFO_ENTRY || call.number != unix.SYS_READ || !t.fifos[call.fd] {
		return
	}
	var registers unix.PtraceRegs
	if unix.PtraceGetRegs(tid, &registers) == nil {
		*firstArgument(&registers) = uint64(t.null)
		_ = unix.PtraceSetRegs(tid, &registers)
	}
}
