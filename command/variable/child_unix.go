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

// prepareSignals prepares a child that has not started. If it is grouped, signals also reach what it starts.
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
