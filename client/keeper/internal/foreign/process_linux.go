package foreign

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
)

// KernelKeepsExits reports whether a pidfd tells how a process ended after another has reaped it.
func KernelKeepsExits() bool {
	var system unix.Utsname
	var major, minor int
	if unix.Uname(&system) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	}
	if major < 6 || major == 6 && minor < 15 {
		return false
	}
	// A sandbox may refuse the calls.
	fd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.IoctlPidfdInfo(fd, &unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}) == nil
}

// StartedJustBefore reports whether a process began in the seconds up to a time. One that has reused its PID has not.
func StartedJustBefore(id proc.ID, then time.Time) bool {
	var up unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) != nil {
		return false
	}
	early := then.Sub(time.Now().Add(time.Duration(id.Start)*proc.Tick - time.Duration(up.Nano())))
	return early > -proc.Tick && early < 5*time.Second
}

// Capabilities are those that a process passes on to the programs that it runs.
func Capabilities(pid int, root bool) uint64 {
	field := "CapAmb:"
	if root {
		field = "CapBnd:"
	}
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	for line := range strings.Lines(string(status)) {
		if mask, found := strings.CutPrefix(line, field); found {
			set, _ := strconv.ParseUint(strings.TrimSpace(mask), 16, 64)
			return set
		}
	}
	return 0
}
