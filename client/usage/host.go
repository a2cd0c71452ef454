package usage

import (
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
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

// coreTimes is how a core has spent its time since boot.
type coreTimes struct {
	name                             string
	user, system, idle, busy, passed int64
}

// Host measures a machine that has totalMHz.
func (g *Gauges) Host(ctx context.Context, allocDir string, totalMHz int64) (*Host, error) {
	times, err := g.host.measure(ctx, hostWindow, g.longestSpan(), func() ([]coreTimes, error) {
		text, err := os.ReadFile("/proc/stat")
		return parseCores(string(text)), err
	})
	if err != nil {
		return nil, err
	}
	host := &Host{CPU: coreLoads(times.before, times.after, totalMHz), Timestamp: times.end.UnixNano()}
	for _, core := range host.CPU {
		host.CPUTicksConsumed += core.TotalTicks
	}
	meminfo, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return nil, err
	}
	host.Memory = parseMemory(string(meminfo))
	uptime, err := os.ReadFile("/proc/uptime")
	if err != nil {
		return nil, err
	}
	seconds, _, _ := strings.Cut(string(uptime), ".")
	host.Uptime = uint64(number(seconds))
	if host.DiskStats, err = measureDisks(); err != nil {
		return nil, err
	}
	host.AllocDirStats, err = measureDisk(allocDir)
	return host, err
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func parseCores(stat string) (cores []coreTimes) {
	const user, system, idle, waiting, stolen = 1, 3, 4, 5, 8 // columns
	for line := range strings.Lines(stat) {
		row := strings.Fields(line)
		if len(row) <= stolen || row[0] == "cpu" || !strings.HasPrefix(row[0], "cpu") {
			continue
		}
		core := coreTimes{name: row[0], user: number(row[user]), system: number(row[system]), idle: number(row[idle])}
		// The columns after these repeat parts of the user's time.
		for _, cell := range row[user : stolen+1] {
			core.passed += number(cell)
		}
		core.busy = core.passed - core.idle - number(row[waiting])
		cores = append(cores, core)
	}
	return cores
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

func parseMemory(meminfo string) *api.HostMemoryStats {
	bytes := map[string]uint64{}
	for line := range strings.Lines(meminfo) {
		if row := strings.Fields(line); len(row) > 1 {
			bytes[strings.TrimSuffix(row[0], ":")] = uint64(number(row[1])) << 10
		}
	}
	total, unused := bytes["MemTotal"], bytes["MemFree"]+bytes["Buffers"]+bytes["Cached"]+bytes["SReclaimable"]
	return &api.HostMemoryStats{Total: total, Available: bytes["MemAvailable"], Free: bytes["MemFree"], Used: total - min(unused, total)}
}
