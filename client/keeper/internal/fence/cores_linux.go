package fence

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
)

// A fence gets a cpuset only once its cores are limited, since that makes a start slower.

// ErrNoCpuset says that only SetAffinity can place a fence's processes.
var ErrNoCpuset = errors.New("no usable cpuset cgroup")

// CpusetPath is where the task called name gets a v1 cpuset. It is empty on a host that has none.
func (h *Host) CpusetPath(name string) string {
	if top := h.cpusets(); top != "" {
		return filepath.Join(top, h.name, name)
	}
	return ""
}

func findCpusets() string {
	for _, mount := range mounts() {
		if mount.has(cpuset) && os.Geteuid() == 0 {
			return mount.Path
		}
	}
	return ""
}

// Confine keeps the present and future processes of a fence on cores. With none, it lifts an earlier limit.
func (f Fence) Confine(cores []uint16) error {
	v2 := slices.IndexFunc(f.Cgroups, func(c Cgroup) bool { return c.V2 && c.has(memory) })
	switch {
	case len(f.Cgroups) > 0 && f.Cpuset != "":
		return f.confineV1(cores)
	case v2 >= 0:
		return f.Cgroups[v2].confineV2(cores, f.Foreign)
	default:
		return ErrNoCpuset
	}
}

func (c Cgroup) parent() Cgroup { return Cgroup{Path: filepath.Dir(c.Path)} }

func (c Cgroup) confineV2(cores []uint16, foreign bool) error {
	top := c.parent().parent()
	if len(cores) == 0 && strings.TrimSpace(c.read("cpuset.cpus")) == "" && !foreign {
		return nil
	}
	for _, above := range []Cgroup{top, c.parent()} {
		if above.write("cgroup.subtree_control", "+"+cpuset) != nil {
			return ErrNoCpuset
		}
	}
	all := top.read("cpuset.cpus.effective")
	err := c.write("cpuset.cpus", coreList(cores, all))
	if foreign && err == nil {
		// Upstream limits the parent instead, and would never lift that.
		err = c.parent().write("cpuset.cpus", all)
	}
	return err
}

func (f Fence) confineV1(cores []uint16) error {
	own := Cgroup{Path: f.Cpuset}
	if _, err := os.Stat(own.Path); err != nil && len(cores) == 0 && !f.Foreign {
		return nil
	}
	top := own.parent().parent()
	all, nodes := top.read("cpuset.cpus"), top.read("cpuset.mems")
	if all == "" { // The hierarchy is mounted with noprefix.
		return ErrNoCpuset
	}
	for _, step := range []struct {
		Cgroup
		cores string
	}{{own.parent(), all}, {own, coreList(cores, all)}} {
		if err := os.Mkdir(step.Path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := errors.Join(step.write("cpuset.mems", nodes), step.write("cpuset.cpus", step.cores)); err != nil {
			return err
		}
	}
	// A process that has moved takes its later children along.
	return f.eachNew(0, own.processes(), func(pid int) error { return own.write("cgroup.procs", strconv.Itoa(pid)) })
}

// SetAffinity moves every thread of the fence to cores, or to the keeper's if there are none. Unlike
// with Confine, a process can move itself back.
func (f Fence) SetAffinity(session int, cores []uint16) error {
	var wanted unix.CPUSet
	for _, core := range cores {
		wanted.Set(int(core))
	}
	if len(cores) == 0 {
		if err := unix.SchedGetaffinity(os.Getpid(), &wanted); err != nil {
			return err
		}
	}
	return f.eachNew(session, nil, func(pid int) (err error) {
		threads, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task")
		for _, thread := range threads {
			if tid, _ := strconv.Atoi(thread.Name()); tid > 0 {
				err = errors.Join(err, unix.SchedSetaffinity(tid, &wanted))
			}
		}
		return err
	})
}

// eachNew visits the processes that are not in seen, and then those that they have started meanwhile.
func (f Fence) eachNew(session int, seen []int, visit func(pid int) error) (err error) {
	const passes = 5
	for range passes {
		before := len(seen)
		for _, pid := range f.members(session) {
			if pid > 0 && pid != os.Getpid() && !slices.Contains(seen, pid) {
				seen = append(seen, pid)
				if failure := visit(pid); failure != nil && !errors.Is(failure, unix.ESRCH) && isAlive(pid) {
					err = errors.Join(err, failure)
				}
			}
		}
		if len(seen) == before {
			break
		}
	}
	return err
}

func isAlive(pid int) bool {
	stat, err := proc.ReadStat(pid)
	return err == nil && !stat.Dead
}

// coreList writes those of cores that are in all, a list such as "0-3,8". With none, it returns all.
func coreList(cores []uint16, all string) string {
	var listed []string
	for span := range strings.SplitSeq(strings.TrimSpace(all), ",") {
		from, to, isRange := strings.Cut(span, "-")
		first, _ := strconv.Atoi(from)
		last := first
		if isRange {
			last, _ = strconv.Atoi(to)
		}
		for _, core := range cores {
			if first <= int(core) && int(core) <= last {
				listed = append(listed, strconv.Itoa(int(core)))
			}
		}
	}
	if len(listed) == 0 {
		return all
	}
	return strings.Join(listed, ",")
}

// withCpuset adds the v1 cpuset to the fence's cgroups, if it has been made.
func (f Fence) withCpuset() []Cgroup {
	if own := (Cgroup{Path: f.Cpuset}); own.Path != "" && strings.TrimSpace(own.read("cpuset.cpus")) != "" {
		return append(slices.Clone(f.Cgroups), own)
	}
	return f.Cgroups
}
