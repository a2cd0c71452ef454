package process

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
)

// Pipes are the stdout and stderr through which a container's main process writes to conmon.
type Pipes struct {
	Main, Monitor proc.ID
	// Inodes has 0 for a stream that goes elsewhere.
	Inodes [2]uint64
}

// PipesOf is zero unless the parent of pid is conmon. When containerd's shim dies, the container is ended.
func PipesOf(pid int, containerID string) (p Pipes) {
	stat, err := proc.ReadStat(pid)
	if err != nil {
		return p
	}
	parent, err := procfs.NewProc(stat.Parent)
	if err != nil {
		return p
	}
	if args, _ := parent.CmdLine(); !slices.Contains(args, containerID) || !strings.HasPrefix(filepath.Base(args[0]), "conmon") {
		return p
	}
	monitor, err := proc.Identify(stat.Parent)
	if err != nil {
		return p
	}
	p.Main, p.Monitor = proc.ID{PID: pid, Start: stat.Start}, monitor
	read, _ := parent.FileDescriptorTargets()
	for i := range p.Inodes {
		if target, _ := os.Readlink(p.path(i)); slices.Contains(read, target) {
			_, _ = fmt.Sscanf(target, "pipe:[%d]", &p.Inodes[i]) // a terminal leaves 0
		}
	}
	// With 2>&1, stdout may be all that is left, and one reader must have it.
	if p.Inodes[1] == p.Inodes[0] {
		p.Inodes[1] = 0
	}
	return p
}

func (p Pipes) path(stream int) string { return fmt.Sprintf("/proc/%d/fd/%d", p.Main.PID, stream+1) }

// Open returns a reading end of stdout (0) or stderr (1), or nil if the process no longer has that pipe.
func (p Pipes) Open(stream int) *os.File {
	if p.Inodes[stream] == 0 || !p.Main.Alive() {
		return nil
	}
	if file := openPipe(p.path(stream), p.Inodes[stream]); file != nil {
		return file
	}
	// A shell keeps it under another number while it redirects a command.
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Main.PID))
	for _, path := range append(paths, p.path(stream)) {
		if file := openPipe(path, p.Inodes[stream]); file != nil {
			return file
		}
	}
	return nil
}

// openPipe pins and judges a descriptor before it opens it, since the task decides what that is.
func openPipe(descriptor string, inode uint64) *os.File {
	pinned, err := os.OpenFile(descriptor, unix.O_PATH, 0)
	if err != nil {
		return nil
	}
	defer pinned.Close()
	path := fmt.Sprint("/proc/self/fd/", pinned.Fd())
	if target, _ := os.Readlink(path); target != fmt.Sprintf("pipe:[%d]", inode) {
		return nil
	}
	file, _ := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // a failure leaves nil
	return file
}

// AwaitOrphaned reports whether the monitor is dead by the time that ctx ends.
func (p Pipes) AwaitOrphaned(ctx context.Context) bool {
	return p.Monitor.Wait(ctx) == nil || !p.Monitor.Alive()
}

// MonitorPID is 0 unless the container has conmon.
func (p Pipes) MonitorPID() int { return p.Monitor.PID }
