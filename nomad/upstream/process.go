package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/internal/retry"
)

// helperProcess is a helper that has been verified. Its handle stays true if the PID is reused.
type helperProcess struct {
	helperAddress
	kind   helperKind
	handle *os.Process
}

// findHelper returns nil unless the process at that PID is of that kind and listens at that socket.
func findHelper(kind helperKind, at helperAddress) *helperProcess {
	if at.PID <= 0 || at.Socket == "" {
		return nil
	}
	// The handle is a pidfd, taken before the check, so the check holds for it.
	handle, err := os.FindProcess(at.PID)
	if err != nil {
		return nil
	}
	p := &helperProcess{at, kind, handle}
	if kindOf(at.PID) != kind || !slices.Contains(socketsOf(at.PID), at.Socket) {
		p.release()
		return nil
	}
	return p
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// kindOf is the first argument of any process.
func kindOf(pid int) helperKind {
	command, _ := os.ReadFile(procPath(pid, "cmdline"))
	_, rest, _ := strings.Cut(string(command), "\x00")
	first, _, _ := strings.Cut(rest, "\x00")
	return helperKind(first)
}

// filesOf says what each descriptor of a process leads to.
func filesOf(pid int) map[int]string {
	files := map[int]string{}
	entries, _ := os.ReadDir(procPath(pid, "fd"))
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if target, err := os.Readlink(procPath(pid, "fd/"+entry.Name())); err == nil {
			files[fd] = strings.TrimSuffix(target, " (deleted)")
		}
	}
	return files
}

// socketsOf returns the paths to which a process has bound Unix sockets, also those that have been deleted since.
func socketsOf(pid int) (paths []string) {
	held := map[string]bool{}
	for _, target := range filesOf(pid) {
		held[target] = true
	}
	// A helper's first thread may have been left in its task's network.
	for _, table := range []string{"/proc/self/net/unix", procPath(pid, "net/unix")} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			const inode = 6
			if fields := strings.Fields(line); len(fields) > inode+1 && held["socket:["+fields[inode]+"]"] {
				_, path, _ := strings.Cut(line, " "+fields[inode]+" "+fields[inode+1])
				paths = append(paths, fields[inode+1]+strings.TrimSuffix(path, "\n"))
			}
		}
		if len(paths) > 0 {
			break
		}
	}
	return paths
}

func (p *helperProcess) release() { _ = p.handle.Release() }

// alive is false of a zombie, which has no arguments.
func (p *helperProcess) alive() bool {
	command, _ := os.ReadFile(procPath(p.PID, "cmdline"))
	return len(command) > 0 && kindOf(p.PID) == p.kind && p.handle.Signal(syscall.Signal(0)) == nil
}

func (p *helperProcess) hasLogsOpen() bool {
	for _, target := range filesOf(p.PID) {
		if name := filepath.Base(target); strings.Contains(name, ".stdout.") || strings.Contains(name, ".stderr.") {
			return true
		}
	}
	return false
}

// end removes the socket first, since nothing would lead to it afterwards.
func (p *helperProcess) end(ctx context.Context) error {
	err := removeSocket(p.Socket)
	if failure := p.handle.Kill(); failure != nil && !errors.Is(failure, os.ErrProcessDone) {
		return fmt.Errorf("ending upstream's %s (PID %d): %w", p.kind, p.PID, failure)
	}
	for p.alive() {
		if !retry.Sleep(ctx, 5*time.Millisecond) {
			return fmt.Errorf("waiting for upstream's %s (PID %d) to end: %w", p.kind, p.PID, ctx.Err())
		}
	}
	return err
}

// holdStderr discards what the helper says there.
func (p *helperProcess) holdStderr() (release func()) {
	if !strings.HasPrefix(filesOf(p.PID)[2], "pipe:") {
		return func() {}
	}
	pipe, err := os.OpenFile(procPath(p.PID, "fd/2"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return func() {}
	}
	go io.Copy(io.Discard, pipe) //nolint:errcheck // Ends with the pipe.
	return func() { pipe.Close() }
}

func removeSocket(path string) error {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return nil //nolint:nilerr // There is no socket.
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// removeDeadSocket leaves a socket at which something listens.
func removeDeadSocket(path string) error {
	conn, err := net.DialTimeout("unix", path, time.Second)
	if err == nil {
		return conn.Close()
	} else if !errors.Is(err, syscall.ECONNREFUSED) {
		return nil
	}
	return removeSocket(path)
}

// EndIdleHelpers ends each helper that has a file open under allocDir, other than those of the node's starts. They
// belong to tasks that have ended, or to allocations that are gone. The cgroups of tasks that do not run go too.
func EndIdleHelpers(ctx context.Context, node *handover.Node, allocDir string) error {
	dir, err := filepath.EvalSymlinks(allocDir)
	if err != nil {
		return err
	}
	dirInfo, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if node.EndPlugins != nil {
		err = node.EndPlugins(ctx)
	}
	var idle []string
	needed := map[int]bool{}
	for _, alloc := range node.Allocs {
		for name, task := range alloc.Tasks {
			if task.Start == nil {
				idle = append(idle, handover.CgroupNames(alloc.Assigned.ID, name)...)
				continue
			}
			if h, ok := task.Start.Helpers.(*taskHelpers); ok {
				needed[h.logmon.PID], needed[h.executor.PID], needed[h.dockerLogger.PID] = true, true, true
			}
		}
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if pid == 0 || needed[pid] {
			continue
		}
		kind := kindOf(pid)
		if kind != logmonKind && kind != executorKind && kind != dockerLoggerKind || !hasFileUnder(pid, dir) {
			continue
		}
		// In a container, the same path may be another node's.
		if seen, statErr := os.Stat(procPath(pid, "root") + dir); statErr != nil || !os.SameFile(seen, dirInfo) {
			continue
		}
		if sockets := socketsOf(pid); len(sockets) > 0 {
			err = errors.Join(err, endHelper(ctx, kind, helperAddress{pid, sockets[0]}))
		}
	}
	removeCgroups(idle)
	return err
}

// removeCgroups removes those that have one of names. The kernel refuses that of one which holds a process.
func removeCgroups(names []string) {
	if len(names) == 0 {
		return
	}
	slices.Sort(names)
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil //nolint:nilerr // Cgroups come and go.
		}
		if _, found := slices.BinarySearch(names, entry.Name()); found {
			_ = os.Remove(path)
			return fs.SkipDir
		}
		return nil
	})
}

func hasFileUnder(pid int, dir string) bool {
	for _, target := range filesOf(pid) {
		if strings.HasPrefix(target, dir+"/") {
			return true
		}
	}
	return false
}
