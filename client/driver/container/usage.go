package container

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver"
)

// Usage implements driver.Meter.
func (d *Driver) Usage(ctx context.Context, id driver.TaskID) (driver.Usage, error) {
	e, containerID, err := d.running(id)
	if err != nil {
		return driver.Usage{}, err
	}
	answer, err := e.ContainerStats(ctx, containerID, client.ContainerStatsOptions{})
	if err != nil {
		return driver.Usage{}, e.Simplify(err)
	}
	defer answer.Body.Close()
	var stats container.StatsResponse
	if err := json.NewDecoder(answer.Body).Decode(&stats); err != nil {
		return driver.Usage{}, e.Simplify(err)
	}
	cpu, memory := stats.CPUStats, stats.MemoryStats
	// podman gives only the total on some hosts.
	system := min(cpu.CPUUsage.UsageInKernelmode, cpu.CPUUsage.TotalUsage)
	return driver.Usage{
		UserTime: time.Duration(cpu.CPUUsage.TotalUsage - system), SystemTime: time.Duration(system),
		ThrottledPeriods: cpu.ThrottlingData.ThrottledPeriods, ThrottledTime: time.Duration(cpu.ThrottlingData.ThrottledTime),
		Memory: memory.Usage, PeakMemory: memory.MaxUsage, Swap: memory.Stats["swap"],
		RSS: cmp.Or(memory.Stats["rss"], memory.Stats["anon"]), Cache: cmp.Or(memory.Stats["cache"], memory.Stats["file"]),
	}, nil
}
