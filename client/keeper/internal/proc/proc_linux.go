package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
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

// Positions in /proc/PID/stat, counted from after the name.
const state, userTime, systemTime, threads, start, residentPages = 0, 11, 12, 17, 19, 21

func readStat(pid int) ([]string, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return nil, err
	}
	// The name may hold spaces and brackets.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= residentPages {
		return nil, fmt.Errorf("process %d has a malformed stat file", pid)
	}
	return fields, nil
}

// Tick is the unit of the times that Linux reports.
const Tick = 10 * time.Millisecond

// Usage includes the time of the children that the process has reaped. It is
// zero for a process that is gone.
func Usage(pid int) (user, system time.Duration, residentBytes uint64) {
	fields, err := readStat(pid)
	if err != nil {
		return 0, 0, 0
	}
	number := func(at int) int64 {
		n, _ := strconv.ParseInt(fields[at], 10, 64)
		return n
	}
	const ofChildren = 2
	total := func(at int) time.Duration { return time.Duration(number(at)+number(at+ofChildren)) * Tick }
	return total(userTime), total(systemTime), uint64(number(residentPages) * int64(os.Getpagesize()))
}

// Environment is what the process started with, unless it has overwritten that.
func (id ID) Environment() []string {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(id.PID) + "/environ")
	return slices.DeleteFunc(strings.Split(string(data), "\x00"), func(entry string) bool { return !strings.Contains(entry, "=") })
}

func inspect(pid int) (id ID, dead bool, err error) {
	fields, err := readStat(pid)
	if err != nil {
		return ID{}, false, err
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
