package foreign

import (
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// descriptor is a file that a process has open.
type descriptor struct {
	// path is in /proc, and target is what that link says.
	path, target string
	writes       bool
}

// descriptors touches none of the files, which may lie on a mount that hangs.
func descriptors(pid int) (all []descriptor) {
	dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		target, linkErr := os.Readlink(dir + entry.Name())
		if link, err := entry.Info(); err == nil && linkErr == nil {
			all = append(all, descriptor{dir + entry.Name(), strings.TrimSuffix(target, " (deleted)"), link.Mode()&0o200 != 0})
		}
	}
	return all
}

// PipesTo names the pipes that a parent reads and that one of its task's processes writes to.
func PipesTo(parent int, members []int) (names []string) {
	read := map[string]bool{}
	for _, d := range descriptors(parent) {
		read[d.target] = read[d.target] || !d.writes && strings.HasPrefix(d.target, "pipe:")
	}
	for _, pid := range members {
		for _, d := range descriptors(pid) {
			if pid != parent && d.writes && read[d.target] && !slices.Contains(names, d.target) {
				names = append(names, d.target)
			}
		}
	}
	return names
}

// OpenPipe returns a new read end of the pipe, or the FIFO with that base name, that the first of pids has open.
// It uses no path of the FIFO's, which the task may have deleted or replaced.
func OpenPipe(name string, pids []int) (*os.File, error) {
	matches := func(target string) bool { return target == name || strings.HasSuffix(target, "/"+name) }
	for _, pid := range pids {
		for _, d := range descriptors(pid) {
			if !matches(d.target) {
				continue
			}
			if pipe, err := reopen(d.path, matches); pipe != nil || err != nil {
				return pipe, err
			}
		}
	}
	return nil, fs.ErrNotExist
}

// reopen returns nothing if the descriptor has been closed or reused meanwhile.
func reopen(path string, matches func(target string) bool) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil //nolint:nilerr,nilnil // It has been closed.
	}
	defer unix.Close(fd)
	own := "/proc/self/fd/" + strconv.Itoa(fd)
	target, _ := os.Readlink(own)
	var stat unix.Stat_t
	if !matches(strings.TrimSuffix(target, " (deleted)")) || unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return nil, nil //nolint:nilnil // It has been reused.
	}
	return os.OpenFile(own, os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// Resize sets how much a pipe holds. It fails with EBUSY if it holds more now.
func Resize(pipe *os.File, size int) error {
	raw, err := pipe.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { _, err = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size) })
	}
	return err
}
