// Package proc reads what Linux says in /proc about processes and mounts, and
// signals and awaits processes without being fooled by a reused PID.
//
// It reads through prometheus/procfs. A reader that does not says why, unless
// procfs lacks the file, and has a benchmark that compares the two.
package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

// Tick is the unit of the times that Linux reports.
const Tick = 10 * time.Millisecond

// BootID changes each time the machine starts.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id)), err
}

var self = sync.OnceValues(procfs.Self)

// Self is the calling process.
func Self() (procfs.Proc, error) { return self() }

// List returns the PID of every process.
func List() ([]int, error) {
	all, err := procfs.AllProcs()
	pids := make([]int, len(all))
	for i, process := range all {
		pids[i] = process.PID
	}
	return pids, err
}

// Stat is the part of /proc/PID/stat that the client needs.
type Stat struct {
	Parent, Session int
	// Start is in clock ticks since boot.
	Start uint64
	// Dead is true of a zombie.
	Dead bool
	// ExitStatus is what wait would say of a zombie, or -1 if the file lacks it.
	ExitStatus int
	// The times include those of the children that the process has reaped.
	UserTime, SystemTime time.Duration
	ResidentBytes        uint64
}

// ReadStat does not use procfs, which takes half as long again. It runs at each
// fork, and for each process of a task that is measured or killed. See BenchmarkStat.
func ReadStat(pid int) (Stat, error) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return Stat{}, err
	}
	// The name may hold spaces and brackets, so positions count from its end.
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	const (
		state, parent, session                               = 0, 1, 3
		userTime, systemTime, childUserTime, childSystemTime = 11, 12, 13, 14
		threads, start, residentPages, exitStatus            = 17, 19, 21, 49
	)
	if len(fields) <= residentPages {
		return Stat{}, fmt.Errorf("process %d has a malformed stat file", pid)
	}
	number := func(at int) int64 {
		n, _ := strconv.ParseInt(fields[at], 10, 64)
		return n
	}
	stat := Stat{
		Parent: int(number(parent)), Session: int(number(session)),
		// A process whose first thread has exited looks like a zombie while the others run.
		Dead:          fields[state] == "X" || fields[state] == "Z" && number(threads) <= 1,
		UserTime:      time.Duration(number(userTime)+number(childUserTime)) * Tick,
		SystemTime:    time.Duration(number(systemTime)+number(childSystemTime)) * Tick,
		ResidentBytes: uint64(number(residentPages) * int64(os.Getpagesize())),
	}
	if stat.ExitStatus = -1; len(fields) > exitStatus {
		stat.ExitStatus = int(number(exitStatus))
	}
	stat.Start, err = strconv.ParseUint(fields[start], 10, 64)
	return stat, err
}

// HasLimit reports whether one of a process's resource limits has this value.
//
// It does not use procfs, which takes over half as long again. A keeper without
// cgroups may ask this of every process on the host, twice for each stop. See BenchmarkHasLimit.
func HasLimit(pid int, value uint64) bool {
	limits, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/limits")
	return bytes.Contains(limits, fmt.Appendf(nil, " %d ", value))
}

// IgnoredSignals has bit N-1 set if this process ignores signal N. procfs leaves that line out.
func IgnoredSignals() (uint64, error) {
	status, err := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		if mask, found := strings.CutPrefix(line, "SigIgn:"); found {
			ignored, _ := strconv.ParseUint(strings.TrimSpace(mask), 16, 64)
			return ignored, nil
		}
	}
	return 0, err
}
