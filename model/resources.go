package model

import "slices"

// DefaultNetwork is the host network of ports that name none.
const DefaultNetwork = "default"

// Resources is what the scheduler gave one allocation.
type Resources struct {
	Tasks  map[string]TaskResources
	DiskMB int64
	Ports  []Port `json:",omitempty"`
}

// TaskResources is one task's share. With Cores set, CPU is what they are worth.
type TaskResources struct {
	CPU         int64
	Cores       []uint16 `json:",omitempty"`
	MemoryMB    int64
	MemoryMaxMB int64 `json:",omitempty"`
}

// Port is a host port that an allocation holds.
type Port struct {
	Label       string
	Value       int
	To          int `json:",omitempty"`
	HostIP      string
	HostNetwork string
	Static      bool `json:",omitempty"`
	// Shared ports (ignore_collision) may have several holders.
	Shared bool `json:",omitempty"`
	// Task is set for a port from a task's deprecated network block.
	Task string `json:",omitempty"`
}

// HostPort is a port on one address.
type HostPort struct {
	IP   string
	Port int
}

// HostPort is the address that the port occupies.
func (p Port) HostPort() HostPort { return HostPort{p.HostIP, p.Value} }

// Usage is what the allocations of one node hold. Ports and Cores list an entry
// once per holder: during a hand-over both the old and the new one count.
type Usage struct {
	NodeID   string
	Allocs   int
	CPU      int64
	MemoryMB int64
	DiskMB   int64
	Cores    []uint16
	Ports    []HostPort
}

// Clone returns a copy that is safe to change.
func (u *Usage) Clone() *Usage {
	clone := *u
	clone.Cores = slices.Clone(u.Cores)
	clone.Ports = slices.Clone(u.Ports)
	return &clone
}

// Add counts one more allocation.
func (u *Usage) Add(r *Resources) {
	u.Allocs++
	u.DiskMB += r.DiskMB
	for _, task := range r.Tasks {
		u.CPU += task.CPU
		u.MemoryMB += task.MemoryMB
		u.Cores = append(u.Cores, task.Cores...)
	}
	slices.Sort(u.Cores)
	for _, port := range r.Ports {
		u.Ports = append(u.Ports, port.HostPort())
	}
}

// Remove undoes Add.
func (u *Usage) Remove(r *Resources) {
	u.Allocs--
	u.DiskMB -= r.DiskMB
	for _, task := range r.Tasks {
		u.CPU -= task.CPU
		u.MemoryMB -= task.MemoryMB
		for _, core := range task.Cores {
			u.Cores = removeOne(u.Cores, core)
		}
	}
	for _, port := range r.Ports {
		u.Ports = removeOne(u.Ports, port.HostPort())
	}
}

func removeOne[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// HoldsResources reports whether the allocation counts in its node's Usage,
// and so whether a successor has to wait for it. Being unwanted frees nothing.
func (a *Allocation) HoldsResources() bool {
	return !a.Released()
}
