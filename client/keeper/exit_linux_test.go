package keeper_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper/keepertest"
)

// kernelKeepsExits is true from Linux 6.15.
func kernelKeepsExits(t *testing.T) bool {
	pidfd := -1
	cmd := exec.Command("/bin/true")
	cmd.SysProcAttr = &syscall.SysProcAttr{PidFD: &pidfd}
	must.NoError(t, cmd.Run())
	defer unix.Close(pidfd)
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	return unix.IoctlPidfdInfo(pidfd, &info) == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0
}

// mustBeOrphansExit allows an unknown exit where the kernel does not keep the real one.
func mustBeOrphansExit(t *testing.T, want, got driver.Exit) {
	t.Helper()
	if got != lost || kernelKeepsExits(t) {
		must.Eq(t, want, got)
	}
}

func TestCrashKeepsTheExitOfAnAdoptedTask(t *testing.T) {
	for script, want := range map[string]driver.Exit{"exit 0": {}, "exit 3": {Code: 3}, "kill $$": {Code: 143, Signal: 15}} {
		t.Run(script, func(t *testing.T) {
			n := newNode(t)
			n.open()
			n.start(gate("end") + script)
			n.crash()
			n.open()
			must.Eq(t, driver.Running, n.inspect().State)
			n.openGate("end")
			mustBeOrphansExit(t, want, n.wait())
		})
	}
}

func TestExitIsKeptWithNeitherAgentNorKeeper(t *testing.T) {
	keepertest.NeedRoot(t)
	if !kernelKeepsExits(t) {
		t.Skip("needs Linux 6.15")
	}
	n := newNode(t)
	n.open()
	n.start("echo $$; " + gate("end") + "exit 0")
	drivertest.AwaitOutput(t, n.task, "\n")
	var pid int
	_, err := fmt.Sscan(n.stdout(), &pid)
	must.NoError(t, err)
	mounted := func() bool {
		table, _ := os.ReadFile("/proc/self/mountinfo")
		return regexp.MustCompile(n.task.ID.AllocID[:8] + `.* pidfs `).Match(table)
	}
	drivertest.Eventually(t, "the task's pidfd to be mounted", mounted)
	n.crash()
	n.openGate("end")
	drivertest.Eventually(t, "the task to be reaped", func() bool { return syscall.Kill(pid, 0) != nil })

	n.open()
	must.Eq(t, driver.Exit{}, n.wait())
	n.close()
	must.False(t, mounted())
}
