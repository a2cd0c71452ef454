package model

import (
	"fmt"
	"math"
	"time"

	"github.com/hashicorp/nomad/api"
)

// NodeFacts is what a client reports about its machine: its fingerprint and configuration.
type NodeFacts struct {
	ID         string
	Name       string
	Datacenter string
	Pool       string
	Class      string `json:",omitempty"`
	HTTPAddr   string
	HTTPS      bool `json:",omitempty"`
	Attributes map[string]string
	Meta       map[string]string `json:",omitempty"`
	Drivers    map[string]api.DriverInfo

	// Total is the whole machine; Reserved is the part that jobs may not use.
	Total    Capacity
	Reserved Capacity
	// MaxAllocs limits the number of allocations; 0 means no limit.
	MaxAllocs int `json:",omitempty"`

	Addresses []NodeAddress
	// ReservedPorts are kept from jobs on every address.
	ReservedPorts  []int `json:",omitempty"`
	MinDynamicPort int
	MaxDynamicPort int
	// NetworkModes are those that the node offers besides "host".
	NetworkModes []string `json:",omitempty"`

	HostVolumes map[string]HostVolume `json:",omitempty"`
	CSI         CSIFacts              `json:",omitzero"`
}

// Capacity is the size of a machine, or of its reserved part. Total.Cores lists the
// cores that jobs could reserve, and Reserved.Cores those of them that they may not.
type Capacity struct {
	CPU      int64
	Cores    []uint16 `json:",omitempty"`
	MemoryMB int64
	DiskMB   int64
}

// Allocatable is how much the node's allocations may hold together.
func (f *NodeFacts) Allocatable() Amounts {
	amounts := Amounts{
		AllocSlots: math.MaxInt64,
		CPUMHz:     f.Total.CPU - f.Reserved.CPU,
		MemoryMB:   f.Total.MemoryMB - f.Reserved.MemoryMB,
		DiskMB:     f.Total.DiskMB - f.Reserved.DiskMB,
	}
	if f.MaxAllocs > 0 {
		amounts[AllocSlots] = int64(f.MaxAllocs)
	}
	return amounts
}

// NodeAddress is one address on which a node offers ports.
type NodeAddress struct {
	// Network is DefaultNetwork or the name of a host_network.
	Network       string
	Device        string
	IP            string
	CIDR          string
	ReservedPorts []int `json:",omitempty"`
}

// Node is a client as the servers know it.
type Node struct {
	NodeFacts
	// SecretHash proves that a request comes from the client that registered.
	SecretHash string

	// Status is ready, down or disconnected.
	Status            string
	StatusDescription string `json:",omitempty"`
	StatusUpdatedAt   time.Time
	// Unswapped says that the node came with a takeover, and that Drover has not run on it yet.
	Unswapped bool `json:",omitzero" since:"2"`

	Ineligible bool               `json:",omitempty"`
	Drain      *api.DrainStrategy `json:",omitempty"`
	LastDrain  *api.DrainMetadata `json:",omitempty"`
	Events     []api.NodeEvent

	CreateIndex uint64
	ModifyIndex uint64
}

// Ready reports whether the node is heartbeating, or is Unswapped and taken to be alive.
func (n *Node) Ready() bool { return n.Status == api.NodeStatusReady }

// Schedulable reports whether new allocations may be placed on the node.
func (n *Node) Schedulable() bool { return !n.Unswapped && n.open() }

func (n *Node) open() bool { return n.Ready() && !n.Ineligible && n.Drain == nil }

// DrainCovers reports whether the node is draining and must stop the allocation.
func (n *Node) DrainCovers(alloc *Allocation) bool {
	return n.Drain != nil && (!n.Drain.IgnoreSystemJobs || alloc.Job.Type() != api.JobTypeSystem)
}

// ErrNodeTaken refuses a client that registers under the ID of another.
func ErrNodeTaken(id string) error {
	return Denied.Errorf("node %s is registered with another secret ID; give this client its own client-id, or purge the old node", id)
}

const (
	// UnswappedDescription is the StatusDescription of a node that is Unswapped.
	UnswappedDescription = "Waiting for Drover to replace upstream's agent"
	// NotSwapped ends each reason for a failed placement that a swap may remove.
	NotSwapped = "not swapped to Drover yet"
)

// SwapOf completes the sentence "Waiting for ..." about a node that is Unswapped.
func SwapOf(nodeName string) string { return fmt.Sprintf("node %q to be swapped to Drover", nodeName) }

// ErrUnswapped answers a request that only the node's own client could.
func ErrUnswapped(node *Node) error {
	return Unavailable.Errorf("node %s (%s) is %s, and the servers cannot talk to upstream's agent; install Drover there and restart the agent",
		ShortID(node.ID), node.Name, NotSwapped)
}

// SchedulableOnceSwapped reports whether the node is Unswapped, and nothing else keeps allocations from it.
func (n *Node) SchedulableOnceSwapped() bool { return n.Unswapped && n.open() }
