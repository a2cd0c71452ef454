package usage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/internal/panics"
)

const taskWindow = 100 * time.Millisecond

// Gauges holds the last readings of one node, from which rates are worked out. Its zero value is ready for use.
type Gauges struct {
	// LongestSpan is the longest time over which a rate is taken, if that is not staleAfter.
	LongestSpan time.Duration

	host sampler[[]coreTimes]

	mu    sync.Mutex
	tasks map[driver.TaskID]*taskGauge
	swept time.Time
}

func (g *Gauges) longestSpan() time.Duration { return cmp.Or(g.LongestSpan, staleAfter) }

type taskGauge struct {
	sampler[driver.Usage]
	asked time.Time
}

// Task is a running task that can be measured.
type Task struct {
	ID    driver.TaskID
	Meter driver.Meter
	// Limited says that the driver may throttle it.
	Limited bool
}

func (g *Gauges) gaugeOf(id driver.TaskID) *taskGauge {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tasks == nil {
		g.tasks = map[driver.TaskID]*taskGauge{}
	}
	if time.Since(g.swept) > freshFor {
		g.swept = time.Now()
		maps.DeleteFunc(g.tasks, func(_ driver.TaskID, old *taskGauge) bool { return time.Since(old.asked) > g.longestSpan() })
	}
	if g.tasks[id] == nil {
		g.tasks[id] = new(taskGauge)
	}
	g.tasks[id].asked = time.Now()
	return g.tasks[id]
}

// TaskReading is what one task uses.
type TaskReading struct {
	api.TaskResourceUsage
	// TicksSpent is the MHz-seconds since it started.
	TicksSpent float64
}

// Readings measures tasks, on a node that has totalMHz. It also returns why it left any out.
func (g *Gauges) Readings(ctx context.Context, tasks []Task, totalMHz int64) (map[string]TaskReading, error) {
	spans, errs := make([]span[driver.Usage], len(tasks)), make([]error, len(tasks))
	var measuring sync.WaitGroup
	for i, task := range tasks {
		measuring.Go(func() {
			spans[i], errs[i] = g.gaugeOf(task.ID).measure(ctx, taskWindow, g.longestSpan(), func() (used driver.Usage, err error) {
				err = panics.Catch(hclog.Default(), "the task's driver", func() (err error) {
					used, err = task.Meter.Usage(ctx, task.ID)
					return err
				})
				return used, err
			})
		})
	}
	measuring.Wait()

	readings := map[string]TaskReading{}
	for i, task := range tasks {
		if errs[i] != nil {
			errs[i] = fmt.Errorf("measuring task %q: %w", task.ID.Task, errs[i])
			continue
		}
		last := spans[i].after
		used := &api.ResourceUsage{MemoryStats: memoryStats(last), CpuStats: cpuStats(spans[i], task.Limited, totalMHz)}
		readings[task.ID.Task] = TaskReading{
			TaskResourceUsage: api.TaskResourceUsage{ResourceUsage: used, Timestamp: spans[i].end.UnixNano()},
			TicksSpent:        (last.UserTime + last.SystemTime).Seconds() * float64(totalMHz) / float64(runtime.NumCPU()),
		}
	}
	return readings, errors.Join(errs...)
}

// Tasks is Readings with their sum.
func (g *Gauges) Tasks(ctx context.Context, tasks []Task, totalMHz int64) (*api.AllocResourceUsage, error) {
	readings, err := g.Readings(ctx, tasks, totalMHz)
	all := &api.AllocResourceUsage{
		ResourceUsage: &api.ResourceUsage{MemoryStats: &api.MemoryStats{}, CpuStats: &api.CpuStats{}, DeviceStats: []*api.DeviceGroupStats{}},
		Tasks:         map[string]*api.TaskResourceUsage{},
	}
	for _, task := range tasks {
		if reading, measured := readings[task.ID.Task]; measured {
			all.Tasks[task.ID.Task] = &reading.TaskResourceUsage
			all.Timestamp = max(all.Timestamp, reading.Timestamp)
			add(all.ResourceUsage, reading.ResourceUsage)
		}
	}
	return all, err
}

// cpuStats counts one busy core as 100 percent.
func cpuStats(s span[driver.Usage], limited bool, totalMHz int64) *api.CpuStats {
	elapsed := s.end.Sub(s.start)
	stats := &api.CpuStats{
		UserMode: percent(s.after.UserTime-s.before.UserTime, elapsed), SystemMode: percent(s.after.SystemTime-s.before.SystemTime, elapsed),
		ThrottledPeriods: s.after.ThrottledPeriods, ThrottledTime: uint64(s.after.ThrottledTime),
		Measured: []string{"System Mode", "User Mode", "Percent"},
	}
	stats.Percent = stats.UserMode + stats.SystemMode
	stats.TotalTicks = stats.Percent / 100 * float64(totalMHz) / float64(runtime.NumCPU())
	if limited {
		stats.Measured = append(stats.Measured, "Throttled Periods", "Throttled Time")
	}
	return stats
}

func memoryStats(u driver.Usage) *api.MemoryStats {
	stats := &api.MemoryStats{RSS: u.RSS, Cache: u.Cache, Swap: u.Swap, Usage: u.Memory, MaxUsage: u.PeakMemory}
	measured := func(name string, known bool) {
		if known {
			stats.Measured = append(stats.Measured, name)
		}
	}
	// A task that runs has some memory, but may well have no cache or swap.
	measured("RSS", u.RSS > 0)
	measured("Cache", u.Cache > 0 || u.PeakMemory > 0)
	measured("Swap", u.RSS > 0 || u.Memory > 0)
	measured("Usage", u.Memory > 0)
	measured("Max Usage", u.PeakMemory > 0)
	return stats
}

func add(sum, part *api.ResourceUsage) {
	memory, cpu := sum.MemoryStats, sum.CpuStats
	memory.RSS += part.MemoryStats.RSS
	memory.Cache += part.MemoryStats.Cache
	memory.Swap += part.MemoryStats.Swap
	memory.Usage += part.MemoryStats.Usage
	memory.MaxUsage += part.MemoryStats.MaxUsage
	memory.Measured = union(memory.Measured, part.MemoryStats.Measured)
	cpu.SystemMode += part.CpuStats.SystemMode
	cpu.UserMode += part.CpuStats.UserMode
	cpu.Percent += part.CpuStats.Percent
	cpu.TotalTicks += part.CpuStats.TotalTicks
	cpu.ThrottledPeriods += part.CpuStats.ThrottledPeriods
	cpu.ThrottledTime += part.CpuStats.ThrottledTime
	cpu.Measured = union(cpu.Measured, part.CpuStats.Measured)
}

func union(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
