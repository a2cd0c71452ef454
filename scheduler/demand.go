package scheduler

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// The dimensions in which a node can be exhausted. Command lines print them.
const (
	dimensionAllocs       = "max allocation exceeded"
	dimensionCores        = "cores"
	dimensionCPU          = "cpu"
	dimensionMemory       = "memory"
	dimensionDisk         = "disk"
	dimensionDynamicPorts = "network: dynamic port selection failed"
	dimensionStaticPort   = "network: reserved port collision "
)

// demand is what one allocation of a group takes from its host.
type demand struct {
	group         *model.Group
	oversubscribe bool

	// cpu leaves out tasks that reserve cores, whose worth depends on the host.
	cpu, memory, disk int64
	cores             int
	ports             []portDemand
}

func newDemand(group *model.Group, oversubscribe bool) *demand {
	d := group.Demand
	return &demand{group: group, oversubscribe: oversubscribe, cpu: d.CPU, memory: d.MemoryMB, disk: d.DiskMB, cores: d.Cores, ports: portDemands(group)}
}

// shortage names a dimension in which the host lacks room, if there is one.
func (d *demand) shortage(h *host) string {
	if _, short := d.pickPorts(h, nil); short != "" {
		return short
	}
	switch {
	case h.MaxAllocs > 0 && h.load.allocs >= h.MaxAllocs:
		return dimensionAllocs
	case d.cores > 0 && len(freeCores(h)) < d.cores:
		return dimensionCores
	case d.cpuOn(h) > h.Total.CPU-h.Reserved.CPU-h.load.cpu:
		return dimensionCPU
	case d.memory > h.Total.MemoryMB-h.Reserved.MemoryMB-h.load.memory:
		return dimensionMemory
	case d.disk > h.Total.DiskMB-h.Reserved.DiskMB-h.load.disk:
		return dimensionDisk
	}
	return ""
}

func (d *demand) cpuOn(h *host) int64 {
	if d.cores == 0 {
		return d.cpu
	}
	return d.cpu + int64(d.cores)*coreWorth(h)
}

// coreWorth is one core's share of the whole machine, which may have more cores than it offers.
func coreWorth(h *host) int64 {
	present, _ := strconv.Atoi(h.Attributes["cpu.numcores"])
	return h.Total.CPU / int64(max(present, len(h.Total.Cores), 1))
}

func freeCores(h *host) []uint16 {
	return slices.DeleteFunc(slices.Clone(h.Total.Cores), func(core uint16) bool {
		return h.load.cores[core] > 0 || slices.Contains(h.Reserved.Cores, core)
	})
}

// assign picks the resources on a host that has no shortage.
func (d *demand) assign(h *host, random *rand.Rand) model.Resources {
	resources := model.Resources{Tasks: make(map[string]model.TaskResources, len(d.group.Tasks)), DiskMB: d.disk}
	resources.Ports, _ = d.pickPorts(h, random)
	var cores []uint16
	if d.cores > 0 {
		cores = freeCores(h)
	}
	for _, task := range d.group.Tasks {
		share := model.TaskResources{CPU: int64(task.CPU), MemoryMB: int64(task.MemoryMB)}
		if n := task.Cores; n > 0 {
			share.CPU, share.Cores, cores = int64(n)*coreWorth(h), cores[:n:n], cores[n:]
		}
		if d.oversubscribe {
			share.MemoryMaxMB = int64(task.MemoryMaxMB)
		}
		resources.Tasks[task.Name] = share
	}
	return resources
}

// reportUnmet adds to a failure's metric what its allocations would have needed.
func (d *demand) reportUnmet(metric *api.AllocationMetric) {
	if metric.NodesExhausted == 0 {
		return
	}
	unmet := func(dimension string, amount int) *int {
		return new(min(metric.DimensionExhausted[dimension], 1) * amount * (metric.CoalescedFailures + 1))
	}
	metric.ResourcesExhausted = map[string]*api.Resources{}
	for _, task := range d.group.Tasks {
		metric.ResourcesExhausted[task.Name] = &api.Resources{
			CPU:      unmet(dimensionCPU, task.CPU),
			Cores:    unmet(dimensionCores, task.Cores),
			MemoryMB: unmet(dimensionMemory, task.MemoryMB),

			MemoryMaxMB: new(0),
			DiskMB:      new(0),
		}
	}
}
