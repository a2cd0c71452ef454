package model

import (
	"iter"
	"slices"

	"github.com/hashicorp/nomad/api"
)

// Service providers.
const (
	ProviderNomad  = "nomad"
	ProviderConsul = "consul"
)

// Address modes of services and checks.
const (
	AddressAuto      = "auto"
	AddressHost      = "host"
	AddressDriver    = "driver"
	AddressAlloc     = "alloc"
	AddressAllocIPv6 = "alloc_ipv6"
)

// Types of check. A job may spell them in any letter case.
const (
	CheckHTTP   = "http"
	CheckTCP    = "tcp"
	CheckGRPC   = "grpc"
	CheckScript = "script"
)

// Services yields a group's own services with a nil task, and then those of each task.
func Services(group *api.TaskGroup) iter.Seq2[*api.Task, *api.Service] {
	return func(yield func(*api.Task, *api.Service) bool) {
		for _, service := range group.Services {
			if !yield(nil, service) {
				return
			}
		}
		for _, task := range group.Tasks {
			for _, service := range task.Services {
				if !yield(task, service) {
					return
				}
			}
		}
	}
}

// HasServices reports whether the group or any of its tasks has a service.
func HasServices(group *api.TaskGroup) bool {
	for range Services(group) {
		return true
	}
	return false
}

// ServiceInstance is one allocation's registration of a service with the nomad provider.
type ServiceInstance struct {
	ID      string
	Name    string
	Tags    []string `json:",omitempty"`
	Address string   `json:",omitempty"`
	Port    int      `json:",omitempty"`
}

// Equal compares every field.
func (s ServiceInstance) Equal(other ServiceInstance) bool {
	return s.ID == other.ID && s.Name == other.Name && s.Address == other.Address && s.Port == other.Port && slices.Equal(s.Tags, other.Tags)
}

// Offered returns the instances that the catalog should list for an allocation, which may be nil.
func (a *Allocation) Offered() []ServiceInstance {
	if a == nil || a.Released() {
		return nil
	}
	return a.Observed.Services
}

// DeleteService takes one registration out of the catalog, until its client changes it.
type DeleteService struct {
	command
	Namespace, Name, ID string
}

// ServiceIDs names registrations of one allocation.
type ServiceIDs struct {
	AllocID string
	IDs     []string `json:",omitempty"`
}
