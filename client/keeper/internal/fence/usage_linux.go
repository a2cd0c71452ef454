package fence

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/proc"
)

// Usage takes what the cgroups count, and the rest from the processes inside.
func (f Fence) Usage(session int) (usage driver.Usage) {
	var hasTimes, hasMemory bool
	for _, c := range f.Cgroups {
		hasTimes = hasTimes || c.readTimes(&usage)
		if c.has(cpu) {
			stat := c.counters("cpu.stat")
			usage.ThrottledPeriods = stat["nr_throttled"]
			usage.ThrottledTime = time.Duration(stat["throttled_time"]) + time.Duration(stat["throttled_usec"])*time.Microsecond
		}
		if c.has(memory) {
			hasMemory = true
			c.readMemory(&usage)
		}
	}
	if hasTimes && hasMemory {
		return usage
	}
	for _, pid := range f.members(session) {
		stat, _ := proc.ReadStat(pid) // one that is gone uses nothing
		if !hasTimes {
			usage.UserTime += stat.UserTime
			usage.SystemTime += stat.SystemTime
		}
		if !hasMemory {
			usage.RSS += stat.ResidentBytes
			usage.Memory += stat.ResidentBytes
		}
	}
	return usage
}

func (f Fence) members(session int) []int {
	if len(f.Cgroups) > 0 {
		return f.Cgroups[0].processes()
	}
	pids, _ := marked(f.Mark, session)
	return pids
}

func (c Cgroup) readTimes(usage *driver.Usage) (found bool) {
	// In v2 this needs no controller. In v1 cpuacct is often mounted with cpu.
	file, suffix, unit := "cpuacct.stat", "", proc.Tick
	if c.V2 {
		file, suffix, unit = "cpu.stat", "_usec", time.Microsecond
	}
	stat := c.counters(file)
	usage.UserTime = time.Duration(stat["user"+suffix]) * unit
	usage.SystemTime = time.Duration(stat["system"+suffix]) * unit
	return len(stat) > 0
}

func (c Cgroup) readMemory(usage *driver.Usage) {
	stat := c.counters("memory.stat")
	if c.V2 {
		usage.Memory, usage.PeakMemory = c.number("memory.current"), c.number("memory.peak")
		usage.RSS, usage.Cache, usage.Swap = stat["anon"], stat["file"], c.number("memory.swap.current")
		return
	}
	usage.Memory, usage.PeakMemory = c.number("memory.usage_in_bytes"), c.number("memory.max_usage_in_bytes")
	usage.RSS, usage.Cache, usage.Swap = stat["total_rss"], stat["total_cache"], stat["total_swap"]
}

// read returns nothing for a file that this kernel lacks.
func (c Cgroup) read(file string) string {
	data, _ := os.ReadFile(filepath.Join(c.Path, file))
	return string(data)
}

func (c Cgroup) number(file string) uint64 {
	n, _ := strconv.ParseUint(strings.TrimSpace(c.read(file)), 10, 64)
	return n
}

func (c Cgroup) counters(file string) map[string]uint64 {
	counters := map[string]uint64{}
	for line := range strings.Lines(c.read(file)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		counters[name], _ = strconv.ParseUint(value, 10, 64)
	}
	return counters
}

// processes lists one outside our PID namespace as 0.
func (c Cgroup) processes() (pids []int) {
	for field := range strings.FieldsSeq(c.read("cgroup.procs")) {
		pid, _ := strconv.Atoi(field)
		pids = append(pids, pid)
	}
	return pids
}
