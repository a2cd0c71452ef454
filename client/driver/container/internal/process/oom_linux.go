package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// AwaitOOM reports whether the memory cgroup of a process runs out before it is removed or ctx ends.
func AwaitOOM(ctx context.Context, pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	cgroups, _ := process.Cgroups()
	// The cgroup v2 hierarchy, which names no controller, is listed last.
	for _, cgroup := range cgroups {
		switch {
		case slices.Equal(cgroup.Controllers, []string{"memory"}):
			return awaitOOMv1(ctx, filepath.Join(cgroupRoot, "memory", cgroup.Path))
		case len(cgroup.Controllers) == 0:
			return awaitOOMv2(ctx, filepath.Join(cgroupRoot, cgroup.Path))
		}
	}
	return false
}

func awaitOOMv1(ctx context.Context, dir string) bool {
	control, err := os.Open(filepath.Join(dir, "memory.oom_control"))
	if err != nil {
		return false
	}
	defer control.Close()
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return false
	}
	events := os.NewFile(uintptr(fd), "oom events")
	defer events.Close()
	if os.WriteFile(filepath.Join(dir, "cgroup.event_control"), fmt.Append(nil, fd, control.Fd()), 0) != nil {
		return false
	}
	if killed, _ := countsOOMKill(control.Name()); killed {
		return true
	} else if !awaitEvent(ctx, events) {
		return false
	}
	// The event comes before the count, and also when the cgroup is removed.
	_, err = countsOOMKill(control.Name())
	return err == nil
}

func awaitOOMv2(ctx context.Context, dir string) bool {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return false
	}
	events, counters := os.NewFile(uintptr(fd), "memory events"), filepath.Join(dir, "memory.events")
	defer events.Close()
	if _, err := unix.InotifyAddWatch(fd, counters, unix.IN_MODIFY); err != nil {
		return false
	}
	for {
		if killed, err := countsOOMKill(counters); killed || err != nil || !awaitEvent(ctx, events) {
			return killed
		}
	}
}

func awaitEvent(ctx context.Context, events *os.File) bool {
	defer context.AfterFunc(ctx, func() { events.Close() })()
	_, err := events.Read(make([]byte, 512))
	return err == nil
}

func countsOOMKill(file string) (bool, error) {
	counters, err := os.ReadFile(file)
	return strings.Contains(string(counters), "oom_kill ") && !strings.Contains(string(counters), "oom_kill 0"), err
}

// WasOOMKilled searches what the kernel still has of its log, for a container whose cgroup is gone. That takes root.
func WasOOMKilled(containerID string) bool {
	fd, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	for message := make([]byte, 8<<10); ; {
		n, err := unix.Read(fd, message)
		if errors.Is(err, unix.EPIPE) { // older messages were overwritten meanwhile
			continue
		} else if err != nil || n == 0 {
			return false
		} else if reportsOOMKill(string(message[:n]), containerID) {
			return true
		}
	}
}

func reportsOOMKill(message, containerID string) bool {
	_, victim, _ := strings.Cut(message, ",task_memcg=")
	cgroup, _, _ := strings.Cut(victim, ",")
	return strings.Contains(message, ";oom-kill:") && len(containerID) == fullID && strings.Contains(cgroup, containerID)
}
