package upstream

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

type allocatedResources struct {
	Tasks map[string]struct {
		Cpu struct {
			CpuShares     int64
			ReservedCores []uint16
		}
		Memory   struct{ MemoryMB, MemoryMaxMB int64 }
		Networks []api.NetworkResource
		// A job that asks for one is refused.
		Devices dropped
	}
	Shared struct {
		DiskMB   int64
		Networks []api.NetworkResource
		Ports    []struct {
			Label, HostIP   string
			Value, To       int
			IgnoreCollision dropped
		}
	}
	// The job has these.
	TaskLifecycles dropped
}

func (r *allocatedResources) convert(group *model.Group) model.Resources {
	resources := model.Resources{Tasks: map[string]model.TaskResources{}, DiskMB: r.Shared.DiskMB}
	var phases [model.Phases]model.Peak
	for _, task := range group.Tasks {
		given := r.Tasks[task.Name]
		resources.Tasks[task.Name] = model.TaskResources{
			CPU: given.Cpu.CpuShares, Cores: given.Cpu.ReservedCores, MemoryMB: given.Memory.MemoryMB, MemoryMaxMB: given.Memory.MemoryMaxMB,
		}
		for phase, last := task.Phases(); phase <= last; phase++ {
			phases[phase].CPU += given.Cpu.CpuShares
			phases[phase].MemoryMB += given.Memory.MemoryMB
		}
	}
	if group.Demand.Phases != nil {
		for _, phase := range phases {
			resources.Peak = model.Peak{CPU: max(resources.Peak.CPU, phase.CPU), MemoryMB: max(resources.Peak.MemoryMB, phase.MemoryMB)}
		}
	}
	for _, port := range group.Demand.Ports {
		if r.assign(&port) {
			resources.Ports = append(resources.Ports, port)
		}
	}
	return resources
}

// assign gives a port of the job the address and number that it has in the allocation.
func (r *allocatedResources) assign(port *model.Port) (found bool) {
	networks := r.Tasks[port.Task].Networks
	if port.Task == "" {
		for _, given := range r.Shared.Ports {
			if given.Label == port.Label {
				port.HostIP, port.Value, port.To = given.HostIP, given.Value, given.To
				return true
			}
		}
		networks = r.Shared.Networks
	}
	for _, network := range networks {
		for _, given := range slices.Concat(network.ReservedPorts, network.DynamicPorts) {
			if given.Label == port.Label {
				port.HostIP, port.Value, port.To = network.IP, given.Value, given.To
				return true
			}
		}
	}
	return false
}
