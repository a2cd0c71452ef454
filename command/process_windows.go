package command

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// notifyResize has no signal to wait for, so a session keeps its first size.
func notifyResize(chan<- os.Signal) {}

func shellCommand(script string) []string {
	if shell := os.Getenv("SHELL"); shell != "" {
		return []string{shell, "-c", script}
	}
	return []string{"cmd", "/C", script}
}

// signaller ends the child and what it has started, since Windows has no gentler signal.
func signaller(child *exec.Cmd, _ bool) func(syscall.Signal) {
	return func(syscall.Signal) {
		if exec.Command("taskkill", "/F", "/T", "/PID", strconv.Itoa(child.Process.Pid)).Run() != nil {
			_ = child.Process.Kill() // It fails only for a command that has ended.
		}
	}
}
