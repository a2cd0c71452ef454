package fence

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Adopt describes the cgroups that upstream made for a task, which have one of names. pid may be in them.
// Where there are none, the fence has a mark, and MarkProcess has to put the task's processes inside.
func (h *Host) Adopt(name string, names []string, pid int) Fence {
	f := Fence{Cpuset: h.CpusetPath(name), Foreign: true}
	all := mounts()
	paths := namedCgroups(pid, names)
	if len(paths) == 0 {
		paths = searchCgroups(all, names)
	}
	for _, c := range all {
		top := c.Path
		for _, path := range paths {
			c.Path = filepath.Join(top, path)
			if unix.Access(c.Path, unix.W_OK) != nil {
				continue
			}
			if c.V2 {
				c.Controllers = strings.Fields(c.read("cgroup.controllers"))
			}
			switch {
			case !c.V2 && c.has(cpuset):
				f.OldCpusets = append(f.OldCpusets, c.Path)
			case c.has(freezer):
				// The first has every process, and a freezer lets none escape a kill.
				f.Cgroups = slices.Insert(f.Cgroups, 0, c)
			default:
				f.Cgroups = append(f.Cgroups, c)
			}
		}
	}
	if len(f.Cgroups) == 0 {
		f.Mark = newMark()
	}
	return f
}

// namedCgroups returns the cgroups with one of names that a process is in or below, relative to their hierarchies.
func namedCgroups(pid int, names []string) (paths []string) {
	memberships, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
	for line := range strings.Lines(string(memberships)) {
		_, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":/")
		parts := strings.Split(path, "/")
		if i := slices.IndexFunc(parts, func(part string) bool { return slices.Contains(names, part) }); i >= 0 {
			paths = append(paths, filepath.Join(parts[:i+1]...))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// searchCgroups is for a task whose main process has ended.
func searchCgroups(tops []Cgroup, names []string) (paths []string) {
	for _, top := range tops {
		for _, depth := range []string{"*", "*/*"} {
			parents, _ := filepath.Glob(filepath.Join(top.Path, depth))
			for _, parent := range parents {
				for _, name := range names {
					if unix.Access(filepath.Join(parent, name, "cgroup.procs"), unix.F_OK) == nil {
						paths = append(paths, filepath.Join(strings.TrimPrefix(parent, top.Path), name))
					}
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// MarkProcess puts a running process, and the children that it starts from now on, inside a fence that has a mark.
func (f Fence) MarkProcess(pid int) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, markLimit, nil, &limit); err != nil {
		return err
	}
	return unix.Prlimit(pid, markLimit, &unix.Rlimit{Cur: f.Mark, Max: limit.Max}, nil)
}

// Members returns the processes inside the fence.
func (f Fence) Members() []int { return f.members(0) }
