package container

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

// process is a row of /proc. Where there is none, no container has a visible process.
type process struct{ pid, parent, session int }

// inContainer describes a live process if the container's ID is in the path of its cgroup.
func inContainer(candidate procfs.Proc, containerID string) (p process, found bool) {
	const fullID = 64
	cgroups, _ := candidate.Cgroups()
	named := func(name string) bool {
		return slices.ContainsFunc(cgroups, func(cgroup procfs.Cgroup) bool { return strings.Contains(cgroup.Path, name) })
	}
	// podman's monitor, conmon, has a cgroup named after the container too.
	if len(containerID) != fullID || !named(containerID) || named("conmon-"+containerID) {
		return p, false
	}
	stat, err := proc.ReadStat(candidate.PID)
	return process{candidate.PID, stat.Parent, stat.Session}, err == nil && !stat.Dead
}

func belongs(pid int, containerID string) bool {
	candidate, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	_, found := inContainer(candidate, containerID)
	return found
}

func processesOf(containerID string) (all []process) {
	candidates, _ := procfs.AllProcs()
	for _, candidate := range candidates {
		if p, found := inContainer(candidate, containerID); found {
			all = append(all, p)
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
		if !retry.Sleep(ctx, 10*time.Millisecond) {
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
