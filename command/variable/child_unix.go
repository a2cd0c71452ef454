//go:build unix

package variable

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

func shellCommand(script string) []string {
	return []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", script}
}

// prepareSignals returns a function that signals the child. Call it before the child
// starts. If grouped, the child gets a process group, so that signals also reach its
// children.
func prepareSignals(child *exec.Cmd, grouped bool) func(syscall.Signal) {
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: grouped}
	return func(sig syscall.Signal) {
		pid := child.Process.Pid
		if grouped {
			pid = -pid
		}
		_ = syscall.Kill(pid, sig) // It fails only for a command that has ended.
	}
}

// watchdogScript is told its target and dismissed by two lines. If its input ends between
// them, it asks the target to stop, and kills it after $1 seconds.
const watchdogScript = `read target || exit; read dismissed && exit
kill -s TERM -- "$target" || exit
left=$1
while [ "$left" -gt 0 ]; do sleep 1; kill -s 0 -- "$target" || exit; left=$((left - 1)); done
kill -s KILL -- "$target"`

// A watchdog is a process that ends the child if this one is killed, since nobody then renews the lock.
type watchdog struct {
	shell *exec.Cmd
	input io.WriteCloser
}

func startWatchdog(grace time.Duration) (_ *watchdog, err error) {
	w := &watchdog{shell: exec.Command("/bin/sh", "-c", watchdogScript, "nomad-var-lock", strconv.Itoa(int(grace.Seconds())))}
	// Signals for this process's group must not reach it.
	w.shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if w.input, err = w.shell.StdinPipe(); err == nil {
		err = w.shell.Start()
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// watch returns what to call once the child has ended. A write fails only if the watchdog was killed.
func (w *watchdog) watch(child *exec.Cmd) (dismiss func()) {
	if w == nil {
		return func() {}
	}
	if child.Process != nil {
		pid := child.Process.Pid
		if child.SysProcAttr.Setpgid {
			pid = -pid
		}
		_, _ = fmt.Fprintln(w.input, pid)
	}
	return func() {
		if child.Process != nil {
			_, _ = fmt.Fprintln(w.input)
		}
		_, _ = w.input.Close(), w.shell.Wait()
	}
}
