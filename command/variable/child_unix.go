//go:build unix

package variable

import (
	"cmp"
	"os"
	"os/exec"
	"syscall"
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
