package fence

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/keeper/internal/forkexec"
)

// Cgroup is a directory in one hierarchy.
type Cgroup struct {
	Path        string
	V2          bool     `json:",omitempty"`
	Controllers []string `json:",omitempty"`
}

const (
	frozen = "FROZEN"
	thawed = "THAWED"
)

func (c Cgroup) has(controller string) bool { return slices.Contains(c.Controllers, controller) }

// write avoids os.File, which would register the file with the poller.
func (c Cgroup) write(file, value string) error {
	path := filepath.Join(c.Path, file)
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		_, err = unix.Write(fd, []byte(value))
		unix.Close(fd)
	}
	if err != nil {
		return &os.PathError{Op: "write " + value + " to", Path: path, Err: err}
	}
	return nil
}

type setting struct {
	file  string
	value int64
	// optional settings depend on how the kernel was built.
	optional bool
}

func (c Cgroup) limit(limits Limits) error {
	for _, s := range c.settings(limits) {
		if err := c.write(s.file, strconv.FormatInt(s.value, 10)); err != nil && !s.optional {
			return err
		}
	}
	return nil
}

func (c Cgroup) settings(limits Limits) (settings []setting) {
	add := func(v1, v2 string, value int64, optional bool) {
		if c.V2 {
			v1 = v2
		}
		settings = append(settings, setting{v1, value, optional})
	}
	if c.has(memory) && limits.Memory > 0 {
		add("memory.limit_in_bytes", "memory.max", limits.Memory, false)
		add("memory.swappiness", "memory.swap.max", 0, true)
		if !c.V2 {
			// Swappiness alone does not hold when the whole machine runs short.
			settings = append(settings, setting{"memory.memsw.limit_in_bytes", limits.Memory, true})
		}
	}
	if c.has(memory) && limits.MemoryReserve > 0 {
		add("memory.soft_limit_in_bytes", "memory.low", limits.MemoryReserve, true)
	}
	if c.has(cpu) && limits.CPUShares > 0 {
		const minShares, maxShares, maxWeight = 2, 262144, 10000
		share := min(max(limits.CPUShares, minShares), maxShares)
		if c.V2 {
			share = 1 + (share-minShares)*(maxWeight-1)/(maxShares-minShares)
		}
		add("cpu.shares", "cpu.weight", share, false)
	}
	return settings
}

// enter never moves a process, for which the kernel takes a global lock and
// waits many milliseconds. In v2 the child is cloned into place. In v1 it
// inherits from the calling thread, and a thread may move itself without that.
func (c Cgroup) enter(command *forkexec.Command) (leave func() error, err error) {
	if !c.V2 {
		top := Cgroup{Path: filepath.Dir(filepath.Dir(c.Path))}
		return func() error { return top.write("tasks", "0") }, c.write("tasks", "0")
	}
	fd, err := unix.Open(c.Path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: c.Path, Err: err}
	}
	command.UseCgroupFD, command.CgroupFD = true, fd
	return func() error { return unix.Close(fd) }, nil
}

// clear relies on the kernel, which refuses to remove a cgroup that is in use.
func (c Cgroup) clear() (empty bool, err error) {
	err = unix.Rmdir(c.Path)
	if err == nil || errors.Is(err, unix.ENOENT) {
		return true, nil
	}
	// cgroup.kill came with Linux 5.14.
	if c.V2 {
		_ = c.write("cgroup.kill", "1")
	}
	c.setFreezer(frozen)
	found := c.killTree()
	c.setFreezer(thawed)
	if found || errors.Is(err, unix.EBUSY) {
		return false, nil
	}
	return true, &os.PathError{Op: "rmdir", Path: c.Path, Err: err}
}

// killTree also removes the cgroups that the task made below its own.
func (c Cgroup) killTree() (found bool) {
	for _, pid := range c.processes() {
		found = true
		if pid > 0 && pid != os.Getpid() {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	entries, _ := os.ReadDir(c.Path)
	for _, entry := range entries {
		if entry.Type() == fs.ModeDir {
			child := c
			child.Path = filepath.Join(c.Path, entry.Name())
			found = child.killTree() || found
			child.setFreezer(thawed)
			_ = unix.Rmdir(child.Path)
		}
	}
	return found
}

func (c Cgroup) setFreezer(state string) {
	if c.has(freezer) {
		_ = c.write("freezer.state", state)
	}
}

func (c Cgroup) sawOOMKill() bool {
	if !c.has(memory) {
		return false
	}
	file := "memory.oom_control"
	if c.V2 {
		file = "memory.events"
	}
	return c.counters(file)["oom_kill"] > 0
}
