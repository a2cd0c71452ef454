package fence

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper/jail"
)

// The controllers in use. A Cgroup's other ones are left at their defaults.
const (
	cpu     = "cpu"
	memory  = "memory"
	freezer = "freezer"
	cpuset  = "cpuset"
	devices = "devices"
)

// Host makes the fences of one keeper.
type Host struct {
	name string
	warn func(format string, args ...any)
	// parents are made for the first task, so an idle keeper touches nothing.
	parents func() []Cgroup
	// cpusets is the top of the v1 hierarchy, or empty.
	cpusets        func() string
	standardFilter func() (fd int, err error)
	noDevices      sync.Once
}

// NewHost returns a Host whose cgroups lie under one called name, at the top of
// each hierarchy.
func NewHost(name string, warn func(format string, args ...any)) *Host {
	h := &Host{name: name, warn: warn}
	h.parents, h.cpusets = sync.OnceValue(h.makeParents), sync.OnceValue(findCpusets)
	h.standardFilter = sync.OnceValues(func() (int, error) { return loadDeviceFilter(jail.StandardDevices()) })
	return h
}

// Close removes the parent cgroups, whichever keeper of this name made them.
func (h *Host) Close() {
	for _, mount := range mounts() {
		_ = unix.Rmdir(filepath.Join(mount.Path, h.name))
	}
}

// Plan describes the fence of a task and makes none of it.
func (h *Host) Plan(name string, limitDevices bool) Fence {
	f := Fence{Cpuset: h.CpusetPath(name)}
	for _, parent := range h.parents() {
		if !limitDevices && slices.Equal(parent.Controllers, []string{devices}) {
			continue
		}
		parent.Path = filepath.Join(parent.Path, name)
		f.Cgroups = append(f.Cgroups, parent)
	}
	if len(f.Cgroups) == 0 {
		f.Mark = newMark()
	}
	return f
}

// Build makes the cgroups of a planned fence. After an error, Clear it.
func (h *Host) Build(f Fence, limits Limits) error {
	for _, c := range f.Cgroups {
		err := os.Mkdir(c.Path, 0o755)
		if errors.Is(err, fs.ErrNotExist) {
			// Something removed the parent cgroup while it was empty.
			h.makeParents()
			err = os.Mkdir(c.Path, 0o755)
		}
		if err != nil {
			return err
		}
	}
	return f.Limit(limits)
}

func (h *Host) makeParents() []Cgroup {
	if os.Geteuid() != 0 {
		h.warn("not running as root: the memory and CPU of tasks are not limited")
		return nil
	}
	var parents []Cgroup
	for _, mount := range choose(mounts(), canCloneIntoCgroup()) {
		parent := mount
		parent.Path = filepath.Join(mount.Path, h.name)
		if err := os.Mkdir(parent.Path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			continue
		}
		if parent.V2 {
			parent.Controllers = delegate(mount, parent)
		}
		parents = append(parents, parent)
	}
	for _, controller := range []string{memory, cpu} {
		if !slices.ContainsFunc(parents, func(c Cgroup) bool { return c.has(controller) }) {
			h.warn("no usable %[1]s cgroup: the %[1]s use of tasks is not limited", controller)
		}
	}
	return parents
}

// choose picks the v2 hierarchy, or else the v1 freezer, and then the v1
// hierarchies that hold limits.
func choose(mounts []Cgroup, v2Usable bool) []Cgroup {
	var chosen []Cgroup
	pick := func(wanted func(Cgroup) bool) bool {
		i := slices.IndexFunc(mounts, wanted)
		if i >= 0 && !slices.ContainsFunc(chosen, wanted) {
			chosen = append(chosen, mounts[i])
		}
		return i >= 0
	}
	if !v2Usable || !pick(func(c Cgroup) bool { return c.V2 }) {
		pick(func(c Cgroup) bool { return c.has(freezer) })
	}
	pick(func(c Cgroup) bool { return c.has(memory) })
	pick(func(c Cgroup) bool { return c.has(cpu) })
	pick(func(c Cgroup) bool { return c.has(devices) })
	return chosen
}

// delegate hands v2 controllers down to the tasks, and returns those it could.
func delegate(root, parent Cgroup) (enabled []string) {
	const file = "cgroup.subtree_control"
	for _, controller := range []string{memory, cpu} {
		// A container's root has processes of its own and refuses memory. It would
		// accept cpu, and then admit no process below it.
		if errors.Is(root.write(file, "+"+controller), unix.EBUSY) {
			break
		}
		if parent.write(file, "+"+controller) == nil {
			enabled = append(enabled, controller)
		}
	}
	return enabled
}

// canCloneIntoCgroup forks into an invalid cgroup descriptor. Only a
// kernel with the feature (5.7) fails that with EBADF.
func canCloneIntoCgroup() bool {
	sys := &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: math.MaxInt32}
	_, err := syscall.ForkExec("/", nil, &syscall.ProcAttr{Sys: sys})
	return errors.Is(err, unix.EBADF)
}

// mounts returns the top of each writable cgroup hierarchy.
func mounts() []Cgroup {
	table, _ := proc.Mounts()
	return hierarchies(table)
}

func hierarchies(table []proc.Mount) (found []Cgroup) {
	for _, mount := range table {
		if !strings.HasPrefix(mount.Point, "/sys/fs/cgroup") || mount.Type != "cgroup" && mount.Type != "cgroup2" {
			continue
		}
		if options := strings.Split(mount.Options, ","); slices.Contains(options, "rw") {
			controllers := slices.DeleteFunc(options, func(o string) bool { return !slices.Contains([]string{cpu, memory, freezer, cpuset, devices}, o) })
			found = append(found, Cgroup{Path: mount.Point, V2: mount.Type == "cgroup2", Controllers: controllers})
		}
	}
	return found
}
