package keeper

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/internal/proc"
)

// Main is the keeper process; args are the arguments after Mode. The caller
// must exit with the result at once.
func Main(args []string, askExit handover.AskExit) int {
	agent, err := connFromFD(firstConnFD)
	if err != nil || len(args) != 1 {
		fmt.Fprintf(os.Stderr, "The %s command is internal: an agent starts it when it needs one.\n", Mode)
		return 1
	}
	if args[0] == launchFlag {
		launch(agent)
		return 1
	}
	s, err := setUp(args[0])
	if err != nil {
		if !errors.Is(err, errLocked) {
			refuse(agent, err)
		}
		return 1
	}
	s.askExit = askExit
	s.run(agent)
	return 0
}

func setUp(dir string) (*server, error) {
	// The runtime's caches grow with this, and the keeper mostly waits.
	runtime.GOMAXPROCS(min(max(runtime.GOMAXPROCS(0), 2), 4))
	// Only cosmetic: ps would show "exe".
	_ = os.WriteFile("/proc/self/comm", []byte("drover-keeper"), 0)

	if err := errors.Join(eachInherited(func(fd int) { unix.Close(fd) }), resetSignals()); err != nil {
		return nil, err
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("becoming a subreaper: %w", err)
	}
	if err := lock(dir); err != nil {
		return nil, err
	}
	return newServer(dir)
}

// refuse answers the agent's hello with the reason why the keeper cannot run.
func refuse(agent net.Conn, reason error) {
	var hello request
	if gob.NewDecoder(agent).Decode(&hello) == nil {
		resp := failure(reason)
		resp.Seq = hello.Seq
		_ = gob.NewEncoder(agent).Encode(resp)
	}
}

// eachInherited visits the descriptors that were passed or leaked to us.
// Everything that Go opens is marked close-on-exec.
func eachInherited(visit func(fd int)) error {
	self, err := proc.Self()
	if err != nil {
		return err
	}
	open, err := self.FileDescriptors()
	for _, fd := range open {
		flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0)
		if err == nil && int(fd) > unix.Stderr && flags&unix.FD_CLOEXEC == 0 {
			visit(int(fd))
		}
	}
	return err
}

// resetSignals leaves no signal ignored, since tasks would inherit that. The
// keeper catches those that ask it to stop: it leaves with its last task.
func resetSignals() error {
	ignored, err := proc.IgnoredSignals()
	if err != nil {
		return err
	}
	// os/signal cannot restore the default action. A zeroed sigaction is that.
	var defaultAction [8]uint64
	const sigsetBytes = 8
	for sig := uintptr(1); ignored != 0; sig, ignored = sig+1, ignored>>1 {
		if ignored&1 == 0 {
			continue
		}
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, sig, uintptr(unsafe.Pointer(&defaultAction)), 0, sigsetBytes, 0, 0)
		if errno != 0 {
			return fmt.Errorf("resetting signal %d: %w", sig, errno)
		}
	}
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGTERM)
	return nil
}
