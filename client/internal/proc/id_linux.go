package proc

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/internal/retry"
)

// ID names one process for as long as the machine is up. The zero ID is a
// process that is gone.
type ID struct {
	PID int
	// Start is in clock ticks since boot.
	Start uint64
}

// Identify returns the ID of the process, or zombie, that has pid now.
func Identify(pid int) (ID, error) {
	stat, err := ReadStat(pid)
	if err != nil {
		return ID{}, err
	}
	return ID{PID: pid, Start: stat.Start}, nil
}

// Environment is what the process started with, unless it has overwritten that.
// procfs would cut it off at 1 MiB without an error, and Linux allows more.
func (id ID) Environment() []string {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(id.PID) + "/environ")
	return slices.DeleteFunc(strings.Split(string(data), "\x00"), func(entry string) bool { return !strings.Contains(entry, "=") })
}

// Alive reports whether the process may still run. A zombie does not.
func (id ID) Alive() bool {
	alive, err := id.check()
	return alive || err != nil
}

func (id ID) check() (alive bool, err error) {
	if id.PID <= 0 {
		return false, nil
	}
	stat, err := ReadStat(id.PID)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return false, nil
	}
	return err == nil && stat.Start == id.Start && !stat.Dead, err
}

// Signal succeeds if the process is gone.
func (id ID) Signal(signal unix.Signal) error {
	if id.PID <= 0 {
		return nil
	}
	// The handle is a pidfd, taken before the check, so the check holds for it.
	handle, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer handle.Release() //nolint:errcheck // Never fails on Linux.
	if alive, err := id.check(); !alive {
		return err
	}
	if err := handle.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// Wait returns when the process is dead or ctx ends. It holds no thread.
func (id ID) Wait(ctx context.Context) error {
	id.awaitPidfd(ctx)
	// Kernels before 5.3 have no pidfd.
	for id.Alive() {
		if !retry.Sleep(ctx, 250*time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}

func (id ID) awaitPidfd(ctx context.Context) {
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return
	}
	// Without this, the file cannot be polled and Read below returns at once.
	_ = unix.SetNonblock(fd, true)
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	defer pidfd.Close()
	defer context.AfterFunc(ctx, func() { pidfd.Close() })()
	if raw, err := pidfd.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool { return !id.Alive() })
	}
}
