package variable

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

func shellCommand(script string) []string {
	if shell := os.Getenv("SHELL"); shell != "" {
		return []string{shell, "-c", script}
	}
	return []string{"cmd", "/C", script}
}

// prepareSignals returns a function that kills the child's process tree, since Windows
// has no gentler signal.
func prepareSignals(child *exec.Cmd, _ bool) func(syscall.Signal) {
	return func(syscall.Signal) {
		if exec.Command("taskkill", "/F", "/T", "/PID", strconv.Itoa(child.Process.Pid)).Run() != nil {
			_ = child.Process.Kill() // It fails only for a command that has ended.
		}
	}
}

// watchdog does nothing on Windows, which has no shell for it.
type watchdog struct{}

func startWatchdog(time.Duration) (*watchdog, error) { return nil, nil }

func (*watchdog) watch(*exec.Cmd) (dismiss func()) { return func() {} }
