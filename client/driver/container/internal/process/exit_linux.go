package process

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/internal/retry"
)

// Main is a container's main process. The kernel may know its exit when the engine does not.
type Main struct{ handle proc.Handle }

// OpenMain returns nil unless pid is a live process of the container.
func OpenMain(pid int, containerID string) *Main {
	id, err := proc.Identify(pid)
	if err != nil || !InContainer(pid, containerID) {
		return nil
	}
	return &Main{id.Open()}
}

// Exit is Unknown if the kernel cannot tell either.
func (m *Main) Exit() driver.Exit {
	if m != nil {
		if status, known := m.handle.Exit(); known {
			return proc.ExitOf(status)
		}
	}
	return driver.Exit{Unknown: true}
}

// Close releases the process's descriptor.
func (m *Main) Close() {
	if m != nil {
		m.handle.Close()
	}
}

// reapTimeout is how long a monitor gets to collect the container's main process.
const reapTimeout = 2 * time.Second

// EndStuckMonitor deals with the parent of a container's main process, if that has left it a zombie.
// Such a monitor keeps the engine from removing the container, and podman's holds its ports.
func EndStuckMonitor(ctx context.Context, pid int, containerID string) (killed bool, err error) {
	for began := time.Now(); ; {
		monitor, unreaped := monitorOfZombie(pid, containerID)
		if !unreaped {
			return false, nil
		}
		if time.Since(began) >= reapTimeout {
			if err := monitor.Signal(syscall.SIGKILL); err != nil {
				return false, err
			}
			return true, monitor.Wait(ctx)
		}
		// One that was only stopped cleans up after the container, which one that is killed does not.
		_ = monitor.Signal(syscall.SIGCONT)
		if !retry.Sleep(ctx, 10*time.Millisecond) {
			return false, ctx.Err()
		}
	}
}

// monitorOfZombie knows conmon and containerd's shim by the container's ID among their arguments.
func monitorOfZombie(pid int, containerID string) (monitor proc.ID, found bool) {
	stat, err := proc.ReadStat(pid)
	if err != nil || !stat.Dead {
		return monitor, false
	}
	monitor, _ = proc.Identify(stat.Parent)
	parent, err := procfs.NewProc(stat.Parent)
	if err != nil {
		return monitor, false
	}
	args, _ := parent.CmdLine()
	return monitor, slices.Contains(args, containerID)
}
