package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// ID names one process for as long as the machine is up. The zero ID is a
// process that is gone.
type ID struct {
	PID int
	// Start is in clock ticks since boot.
	Start uint64
}

// BootID changes each time the machine starts.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id)), err
}

// Identify returns the ID of the process, or zombie, that has pid now.
func Identify(pid int) (ID, error) {
	id, _, err := inspect(pid)
	return id, err
}

func inspect(pid int) (id ID, dead bool, err error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return ID{}, false, err
	}
	// Counted from after the name, which may hold spaces and brackets.
	const state, threads, start = 0, 17, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= start {
		return ID{}, false, fmt.Errorf("process %d has a malformed stat file", pid)
	}
	id.PID = pid
	id.Start, err = strconv.ParseUint(fields[start], 10, 64)
	// A process whose first thread has ended looks like a zombie too.
	dead = fields[state] == "X" || fields[state] == "Z" && (fields[threads] == "1" || fields[threads] == "0")
	return id, dead, err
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
	now, dead, err := inspect(id.PID)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return false, nil
	}
	return err == nil && now == id && !dead, err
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
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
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

// List returns the PID of every process.
func List() ([]int, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var pids []int
	for _, name := range names {
		if name[0] < '0' || name[0] > '9' {
			continue
		}
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}
