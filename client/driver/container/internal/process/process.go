// Package process finds, signals and watches a container's processes from the host,
// for when its engine hangs or has lost track of them. Without /proc it finds none.
package process

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/internal/retry"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// fullID is the length of a container's ID.
	fullID = 64
)

type member struct{ pid, parent, session int }

// describe returns a live process if the container's ID is in the path of its cgroup.
func describe(candidate procfs.Proc, containerID string) (p member, found bool) {
	cgroups, _ := candidate.Cgroups()
	named := func(name string) bool {
		return slices.ContainsFunc(cgroups, func(cgroup procfs.Cgroup) bool { return strings.Contains(cgroup.Path, name) })
	}
	// podman's monitor, conmon, has a cgroup named after the container too.
	if len(containerID) != fullID || !named(containerID) || named("conmon-"+containerID) {
		return p, false
	}
	stat, err := proc.ReadStat(candidate.PID)
	return member{candidate.PID, stat.Parent, stat.Session}, err == nil && !stat.Dead
}

// InContainer reports whether pid is a live process of the container.
func InContainer(pid int, containerID string) bool {
	candidate, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	_, found := describe(candidate, containerID)
	return found
}

func membersOf(containerID string) (all []member) {
	candidates, _ := procfs.AllProcs()
	for _, candidate := range candidates {
		if p, found := describe(candidate, containerID); found {
			all = append(all, p)
		}
	}
	return all
}

// CountCores says on how many cores a process may run, or 0 if that is not known.
func CountCores(pid int) int {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	status, _ := p.NewStatus() // one that has ended has none
	return len(status.CpusAllowedList)
}

// Any reports whether the container has a live process.
func Any(containerID string) bool { return len(membersOf(containerID)) > 0 }

// Signal takes a handle before it checks, so a reused PID is never signalled.
func Signal(pid int, containerID string, signal syscall.Signal) error {
	handle, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer handle.Release() //nolint:errcheck // it only closes the handle
	if !InContainer(pid, containerID) {
		return os.ErrProcessDone
	}
	return handle.Signal(signal)
}

// KillAll returns once the container has none, and says whether it had any.
func KillAll(ctx context.Context, containerID string) (found bool, err error) {
	for {
		left := membersOf(containerID)
		if len(left) == 0 {
			return found, nil
		}
		found = true
		for _, p := range left {
			if err := Signal(p.pid, containerID, syscall.SIGKILL); err != nil && !errors.Is(err, os.ErrProcessDone) {
				return found, err
			}
		}
		if !retry.Sleep(ctx, 10*time.Millisecond) {
			return found, ctx.Err()
		}
	}
}

// KillTree kills one process of a container with its session and its descendants.
func KillTree(pid int, containerID string) {
	all, family := membersOf(containerID), map[int]bool{pid: true}
	for grew := true; grew; {
		grew = false
		for _, p := range all {
			if !family[p.pid] && (family[p.parent] || p.session == pid) {
				family[p.pid], grew = true, true
			}
		}
	}
	for member := range family {
		_ = Signal(member, containerID, syscall.SIGKILL) // the container's end takes what is left
	}
}
