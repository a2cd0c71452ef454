package exec

import (
	"fmt"
	"net"
	"os"
	osexec "os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
)

// probe does in a task what a shell cannot, and prints "yes" or "no" for each argument.
func probe(args []string) {
	for _, arg := range args {
		var err error
		switch arg {
		case "keyctl":
			// Only the filter answers this with EPERM.
			if _, err = unix.KeyctlInt(-1, 0, 0, 0, 0); err != unix.EPERM { //nolint:errorlint // It is an Errno.
				err = nil
			}
		case "sandbox":
			sys := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET}
			err = (&osexec.Cmd{Path: "/bin/true", SysProcAttr: sys}).Run()
		default:
			_, err = net.Dial("unix", arg)
		}
		fmt.Println(map[bool]string{true: "yes", false: "no"}[err == nil])
	}
}

// withProbe shows this binary to a task as /probe, which takes "probe" as its first argument.
func withProbe(t *testing.T, task *driver.Task) *driver.Task {
	self, err := os.Executable()
	must.NoError(t, err)
	task.Mounts = append(task.Mounts, driver.Mount{HostPath: self, TaskPath: "/probe", ReadOnly: true})
	task.Env["GORACE"] = "atexit_sleep_ms=0"
	return task
}

// beside returns the words that a script prints when it runs as a command in a task.
func beside(t *testing.T, d *Driver, task *driver.Task, script string) string {
	t.Helper()
	var seen strings.Builder
	_, err := d.Exec(drivertest.Context(t), task.ID, &driver.Command{Args: []string{"sh", "-c", script}, Stdout: &seen})
	must.NoError(t, err)
	return strings.Join(strings.Fields(seen.String()), " ")
}

// inTaskAndBeside starts a task that runs script and stays, and checks that a command in it prints the same.
func inTaskAndBeside(t *testing.T, d *Driver, task *driver.Task, script string) string {
	t.Helper()
	task.Config["args"] = []any{"-c", script + "; echo end; exec sleep 300"}
	start(t, d, task)
	drivertest.AwaitOutput(t, task, "end\n")
	printed := strings.Join(strings.Fields(strings.TrimSuffix(drivertest.Log(t, task, "stdout.0"), "end\n")), " ")
	must.Eq(t, printed, beside(t, d, task, script))
	return printed
}
