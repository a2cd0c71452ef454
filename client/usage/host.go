package usage

import (
	"context"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/prometheus/procfs"
)

// hostWindow is longer than a task's, since the kernel counts in hundredths of a second.
const hostWindow = 200 * time.Millisecond

// Host is api.HostStats with the fields that agents send and that type lacks.
type Host struct {
	api.HostStats
	CPU       []Core
	Timestamp int64
}

// Core is the load on one core.
type Core struct {
	api.HostCPUStats
	TotalPercent, TotalTicks float64
	// TicksSpent is the MHz-seconds since boot.
	TicksSpent float64 `json:"-"`
}

// coreTimes is how a core has spent its time since boot, in clock ticks.
type coreTimes struct {
	name                             string
	user, system, idle, busy, passed int64
}

// Host measures a machine that has totalMHz.
func (g *Gauges) Host(ctx context.Context, allocDir string, totalMHz int64) (*Host, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	times, err := g.host.measure(ctx, hostWindow, g.longestSpan(), func() ([]coreTimes, error) { return readCores(fs) })
	if err != nil {
		return nil, err
	}
	host := &Host{CPU: coreLoads(times.before, times.after, totalMHz), Timestamp: times.end.UnixNano()}
	for _, core := range host.CPU {
		host.CPUTicksConsumed += core.TotalTicks
	}
	if host.Memory, err = readMemory(fs); err != nil {
		return nil, err
	}
	// procfs does not read this file.
	uptime, err := os.ReadFile("/proc/uptime")
	if err != nil {
		return nil, err
	}
	seconds, _, _ := strings.Cut(string(uptime), ".")
	host.Uptime, _ = strconv.ParseUint(seconds, 10, 64)
	if host.DiskStats, err = measureDisks(); err != nil {
		return nil, err
	}
	host.AllocDirStats, err = measureDisk(allocDir)
	return host, err
}

func readCores(fs procfs.FS) (cores []coreTimes, err error) {
	stat, err := fs.Stat()
	ticks := func(seconds float64) int64 { return int64(math.Round(seconds * 100)) }
	for _, id := range slices.Sorted(maps.Keys(stat.CPU)) {
		cpu := stat.CPU[id]
		// Guest time is left out, because user time includes it.
		busy := ticks(cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ + cpu.Steal)
		cores = append(cores, coreTimes{
			name: "cpu" + strconv.FormatInt(id, 10), user: ticks(cpu.User), system: ticks(cpu.System), idle: ticks(cpu.Idle),
			busy: busy, passed: busy + ticks(cpu.Idle+cpu.Iowait),
		})
	}
	return cores, err
}

func coreLoads(before, after []coreTimes, totalMHz int64) (loads []Core) {
	earlier := map[string]coreTimes{}
	for _, core := range before {
		earlier[core.name] = core
	}
	for _, now := range after {
		then := earlier[now.name]
		share := func(part int64) float64 { return min(percent(part, now.passed-then.passed), 100) }
		load := Core{
			HostCPUStats: api.HostCPUStats{CPU: now.name, User: share(now.user - then.user), System: share(now.system - then.system), Idle: share(now.idle - then.idle)},
			TotalPercent: share(now.busy - then.busy),
		}
		load.TotalTicks = load.TotalPercent / 100 * float64(totalMHz) / float64(len(after))
		load.TicksSpent = float64(now.busy) * float64(totalMHz) / 100 / float64(len(after))
		loads = append(loads, load)
	}
	return loads
}

func readMemory(fs procfs.FS) (*api.HostMemoryStats, error) {
	info, err := fs.Meminfo()
	if err != nil {
		return nil, err
	}
	// A line that this kernel lacks counts as zero.
	sum := func(lines ...*uint64) (bytes uint64) {
		for _, line := range lines {
			if line != nil {
				bytes += *line
			}
		}
		return bytes
	}
	total, unused := sum(info.MemTotalBytes), sum(info.MemFreeBytes, info.BuffersBytes, info.CachedBytes, info.SReclaimableBytes)
	return &api.HostMemoryStats{Total: total, Available: sum(info.MemAvailableBytes), Free: sum(info.MemFreeBytes), Used: total - min(unused, total)}, nil
}
