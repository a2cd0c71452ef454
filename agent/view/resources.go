package view

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// AllocatedResources is what the scheduler gave an allocation.
type AllocatedResources struct {
	Tasks          map[string]*api.AllocatedTaskResources
	TaskLifecycles map[string]*api.TaskLifecycle
	Shared         api.AllocatedSharedResources
}

func allocatedResources(a *model.Allocation) *AllocatedResources {
	shown := &AllocatedResources{
		Tasks:          map[string]*api.AllocatedTaskResources{},
		TaskLifecycles: map[string]*api.TaskLifecycle{},
		Shared:         api.AllocatedSharedResources{DiskMB: a.Resources.DiskMB, Networks: networks(a.Resources.Ports, "")},
	}
	for name, task := range a.Resources.Tasks {
		shown.Tasks[name] = &api.AllocatedTaskResources{
			Cpu:      api.AllocatedCpuResources{CpuShares: task.CPU, ReservedCores: task.Cores},
			Memory:   api.AllocatedMemoryResources{MemoryMB: task.MemoryMB, MemoryMaxMB: task.MemoryMaxMB},
			Networks: networks(a.Resources.Ports, name),
		}
	}
	if group := a.TaskGroup(); group != nil {
		for _, task := range group.Tasks {
			shown.TaskLifecycles[task.Name] = task.Lifecycle
		}
		if model.NetworkMode(group) != model.HostMode && len(shown.Shared.Networks) == 0 {
			shown.Shared.Networks = []*api.NetworkResource{{}}
		}
		if len(group.Networks) > 0 && len(shown.Shared.Networks) > 0 {
			shown.Shared.Networks[0].Mode = group.Networks[0].Mode
		}
	}
	for _, port := range a.Resources.Ports {
		if port.Task == "" {
			shown.Shared.Ports = append(shown.Shared.Ports, api.PortMapping{Label: port.Label, Value: port.Value, To: port.To, HostIP: port.HostIP})
		}
	}
	return shown
}

// networks gathers the ports of one task, or with no task those of the group.
func networks(ports []model.Port, task string) []*api.NetworkResource {
	var network *api.NetworkResource
	for _, port := range ports {
		if port.Task != task {
			continue
		}
		if network == nil {
			network = &api.NetworkResource{IP: port.HostIP}
		}
		list := &network.DynamicPorts
		if port.Static {
			list = &network.ReservedPorts
		}
		*list = append(*list, api.Port{Label: port.Label, Value: port.Value, To: port.To, HostNetwork: port.HostNetwork, IgnoreCollision: port.Shared})
	}
	if network == nil {
		return nil
	}
	return []*api.NetworkResource{network}
}

// flatResources gives the same resources in the older layout, which clients still read.
func flatResources(allocated *AllocatedResources, peak model.Peak) (total, shared *api.Resources, tasks map[string]*api.Resources) {
	shared = withZeros(&api.Resources{DiskMB: new(int(allocated.Shared.DiskMB)), Networks: allocated.Shared.Networks})
	total = withZeros(&api.Resources{DiskMB: shared.DiskMB, Networks: shared.Networks})
	tasks = map[string]*api.Resources{}
	for _, name := range slices.Sorted(maps.Keys(allocated.Tasks)) {
		task := allocated.Tasks[name]
		cpu, memory, memoryMax := int(task.Cpu.CpuShares), int(task.Memory.MemoryMB), int(task.Memory.MemoryMaxMB)
		tasks[name] = withZeros(&api.Resources{CPU: &cpu, MemoryMB: &memory, MemoryMaxMB: &memoryMax, Networks: task.Networks})
		*total.CPU += cpu
		*total.MemoryMB += memory
		*total.MemoryMaxMB += cmp.Or(memoryMax, memory)
		total.Networks = append(total.Networks, task.Networks...)
	}
	if peak != (model.Peak{}) {
		*total.CPU, *total.MemoryMB = int(peak.CPU), int(peak.MemoryMB)
	}
	return total, shared, tasks
}
