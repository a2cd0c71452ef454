package forkexec

import (
	"io"
	"os"
	"runtime"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"
)

func fork(t *testing.T, command Command) *Child {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	command.FileLimit = unix.Rlimit{Cur: 100, Max: 100}
	child, err := Fork(command)
	must.NoError(t, err)
	return child
}

func exitCode(t *testing.T, child *Child) int {
	var status unix.WaitStatus
	_, err := unix.Wait4(child.PID, &status, 0, nil)
	must.NoError(t, err)
	return status.ExitStatus()
}

func TestWaitingChildKeepsNoOtherDescriptor(t *testing.T) {
	defer func(before func() bool) { canCloseRange = before }(canCloseRange)
	for _, can := range []bool{canCloseRange(), false} {
		canCloseRange = func() bool { return can }
		reader, writer, err := os.Pipe()
		must.NoError(t, err)
		defer reader.Close()
		child := fork(t, Command{Path: "/bin/sh", Args: []string{"sh", "-c", "exit $CODE"}, Env: []string{"CODE=3"}})
		writer.Close()
		_, err = reader.Read(make([]byte, 1))
		must.ErrorIs(t, err, io.EOF)
		must.NoError(t, child.Exec(t.Context()))
		must.Eq(t, 3, exitCode(t, child))
	}
}

func TestAbandonedChildRunsNothing(t *testing.T) {
	child := fork(t, Command{Path: "/bin/true", Args: []string{"true"}})
	child.Close()
	must.NotEq(t, 0, exitCode(t, child))
}

func TestFailureOfTheChildIsReturned(t *testing.T) {
	child := fork(t, Command{Path: "/bin/true", Args: []string{"true"}, Dir: "/dev/null"})
	must.ErrorIs(t, child.Exec(t.Context()), unix.ENOTDIR)
	must.Eq(t, notRun, exitCode(t, child))
}
