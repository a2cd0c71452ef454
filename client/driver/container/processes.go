package container

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is a row of /proc. Where there is none, no container has a visible process.
type process struct{ pid, parent, session int }

// findProcess finds a live process of a container, by the container's ID in the path of its cgroup.
func findProcess(pid int, containerID string) (p process, found bool) {
	const fullID = 64
	cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	// The monitor that podman sets over a container has a cgroup named after it.
	if len(containerID) != fullID || !bytes.Contains(cgroups, []byte(containerID)) || bytes.Contains(cgroups, []byte("conmon-"+containerID)) {
		return p, false
	}
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	const state, parent, session, threads = 0, 1, 3, 17
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	// A process whose first thread has exited looks like a zombie while the others run.
	if len(fields) <= threads || (fields[state] == "Z" || fields[state] == "X") && fields[threads] == "1" {
		return p, false
	}
	p.pid = pid
	p.parent, _ = strconv.Atoi(fields[parent])
	p.session, _ = strconv.Atoi(fields[session])
	return p, true
}

func belongs(pid int, containerID string) bool {
	_, found := findProcess(pid, containerID)
	return found
}

func processesOf(containerID string) (all []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, found := findProcess(pid, containerID); found {
				all = append(all, p)
			}
		}
	}
	return all
}

// signalProcess takes a handle before it checks, so a number that is reused meanwhile misleads nothing.
func signalProcess(pid int, containerID string, signal syscall.Signal) error {
	handle, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer handle.Release() //nolint:errcheck // it only closes the handle
	if !belongs(pid, containerID) {
		return os.ErrProcessDone
	}
	return handle.Signal(signal)
}

// killProcesses returns once the container has none, and says whether it had any.
func killProcesses(ctx context.Context, containerID string) (found bool, err error) {
	for {
		left := processesOf(containerID)
		if len(left) == 0 {
			return found, nil
		}
		found = true
		for _, p := range left {
			if err := signalProcess(p.pid, containerID, syscall.SIGKILL); err != nil && !errors.Is(err, os.ErrProcessDone) {
				return found, err
			}
		}
		if !pause(ctx, 10*time.Millisecond) {
			return found, ctx.Err()
		}
	}
}

// killFamily kills one process of a container with its session and its descendants.
func killFamily(pid int, containerID string) {
	all, family := processesOf(containerID), map[int]bool{pid: true}
	for grew := true; grew; {
		grew = false
		for _, p := range all {
			if !family[p.pid] && (family[p.parent] || p.session == pid) {
				family[p.pid], grew = true, true
			}
		}
	}
	for member := range family {
		_ = signalProcess(member, containerID, syscall.SIGKILL) // the container's end takes what is left
	}
}
