package view

import (
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Node is a whole node.
type Node struct {
	ID         string
	Name       string
	Datacenter string
	NodeClass  string
	NodePool   string
	HTTPAddr   string
	TLSEnabled bool
	Attributes map[string]string
	Meta       map[string]string
	Links      map[string]string
	Drivers    map[string]api.DriverInfo

	NodeResources        *NodeResources
	ReservedResources    *ReservedResources
	NodeMaxAllocs        int
	HostNetworks         map[string]*api.HostNetworkInfo
	HostVolumes          map[string]*api.HostVolumeInfo
	GCVolumesOnNodeGC    bool
	CSIControllerPlugins map[string]*api.CSIInfo
	CSINodePlugins       map[string]*api.CSIInfo

	Status                string
	StatusDescription     string
	StatusUpdatedAt       int64
	SchedulingEligibility string
	Drain                 bool
	DrainStrategy         *DrainStrategy
	LastDrain             *api.DrainMetadata
	Events                []api.NodeEvent

	CreateIndex uint64
	ModifyIndex uint64
}

// DrainStrategy is a drain that is under way.
type DrainStrategy struct {
	Deadline         time.Duration
	IgnoreSystemJobs bool
	ForceDeadline    *time.Time
	StartedAt        time.Time
}

// NewNode shows a node.
func NewNode(n *model.Node) *Node {
	shown := &Node{
		ID:                    n.ID,
		Name:                  n.Name,
		Datacenter:            n.Datacenter,
		NodeClass:             n.Class,
		NodePool:              n.Pool,
		HTTPAddr:              n.HTTPAddr,
		TLSEnabled:            n.HTTPS,
		Attributes:            n.Attributes,
		Meta:                  n.Meta,
		Links:                 map[string]string{},
		Drivers:               n.Drivers,
		NodeResources:         nodeResources(n),
		ReservedResources:     reservedResources(n),
		NodeMaxAllocs:         n.MaxAllocs,
		HostNetworks:          hostNetworks(n),
		HostVolumes:           hostVolumes(n),
		CSIControllerPlugins:  pluginsOn(n, controllerInfo),
		CSINodePlugins:        pluginsOn(n, nodePluginInfo),
		Status:                n.Status,
		StatusDescription:     n.StatusDescription,
		StatusUpdatedAt:       n.StatusUpdatedAt.Unix(),
		SchedulingEligibility: eligibility(n),
		Drain:                 n.Drain != nil,
		LastDrain:             n.LastDrain,
		Events:                n.Events,
		CreateIndex:           n.CreateIndex,
		ModifyIndex:           n.ModifyIndex,
	}
	if shown.Meta == nil {
		shown.Meta = map[string]string{}
	}
	if d := n.Drain; d != nil {
		shown.DrainStrategy = &DrainStrategy{d.Deadline, d.IgnoreSystemJobs, timeOrNull(d.ForceDeadline), d.StartedAt}
	}
	return shown
}

// NodeStub is a node in a list.
type NodeStub struct {
	ID                    string
	Name                  string
	Address               string
	Datacenter            string
	NodeClass             string
	NodePool              string
	Version               string
	Attributes            map[string]string `json:",omitempty"`
	Drivers               map[string]api.DriverInfo
	HostVolumes           map[string]*api.HostVolumeInfo
	NodeResources         *NodeResources     `json:",omitempty"`
	ReservedResources     *ReservedResources `json:",omitempty"`
	Status                string
	StatusDescription     string
	SchedulingEligibility string
	Drain                 bool
	LastDrain             *api.DrainMetadata
	CreateIndex           uint64
	ModifyIndex           uint64
}

// NodeStubFields chooses the optional parts of a NodeStub.
type NodeStubFields struct{ Resources, OS bool }

// NewNodeStub shows a node in a list.
func NewNodeStub(n *model.Node, fields NodeStubFields) *NodeStub {
	host, _, _ := net.SplitHostPort(n.HTTPAddr)
	stub := &NodeStub{
		ID:                    n.ID,
		Name:                  n.Name,
		Address:               host,
		Datacenter:            n.Datacenter,
		NodeClass:             n.Class,
		NodePool:              n.Pool,
		Version:               n.Attributes["nomad.version"],
		Drivers:               n.Drivers,
		HostVolumes:           hostVolumes(n),
		Status:                n.Status,
		StatusDescription:     n.StatusDescription,
		SchedulingEligibility: eligibility(n),
		Drain:                 n.Drain != nil,
		LastDrain:             n.LastDrain,
		CreateIndex:           n.CreateIndex,
		ModifyIndex:           n.ModifyIndex,
	}
	if fields.Resources {
		stub.NodeResources, stub.ReservedResources = nodeResources(n), reservedResources(n)
	}
	if fields.OS {
		stub.Attributes = map[string]string{"os.name": n.Attributes["os.name"]}
	}
	return stub
}

func eligibility(n *model.Node) string {
	if n.Ineligible {
		return api.NodeSchedulingIneligible
	}
	return api.NodeSchedulingEligible
}

// NodeResources is all that a machine has.
type NodeResources struct {
	Cpu            api.NodeCpuResources
	Memory         api.NodeMemoryResources
	Disk           api.NodeDiskResources
	Networks       []*api.NetworkResource
	NodeNetworks   []*NodeNetwork
	Devices        []*api.NodeDeviceResource
	MinDynamicPort int
	MaxDynamicPort int
}

// NodeNetwork is one network interface.
type NodeNetwork struct {
	Mode      string
	Device    string
	Addresses []NodeAddress
}

// NodeAddress is one address of an interface, under the name of a host network.
type NodeAddress struct {
	Address       string
	Alias         string
	Family        string
	ReservedPorts string
}

func nodeResources(n *model.Node) *NodeResources {
	cores, _ := strconv.ParseUint(n.Attributes["cpu.numcores"], 10, 16)
	shown := &NodeResources{
		Cpu:            api.NodeCpuResources{CpuShares: n.Total.CPU, TotalCpuCores: uint16(cores), ReservableCpuCores: n.Total.Cores},
		Memory:         api.NodeMemoryResources{MemoryMB: n.Total.MemoryMB},
		Disk:           api.NodeDiskResources{DiskMB: n.Total.DiskMB},
		MinDynamicPort: n.MinDynamicPort,
		MaxDynamicPort: n.MaxDynamicPort,
	}
	devices := map[string]*NodeNetwork{}
	for _, a := range n.Addresses {
		if a.Network == model.DefaultNetwork {
			shown.Networks = append(shown.Networks, &api.NetworkResource{Mode: "host", Device: a.Device, IP: a.IP, CIDR: a.CIDR})
		}
		if devices[a.Device] == nil {
			devices[a.Device] = &NodeNetwork{Mode: "host", Device: a.Device}
			shown.NodeNetworks = append(shown.NodeNetworks, devices[a.Device])
		}
		family := "ipv4"
		if strings.Contains(a.IP, ":") {
			family = "ipv6"
		}
		devices[a.Device].Addresses = append(devices[a.Device].Addresses, NodeAddress{a.IP, a.Network, family, portList(a.ReservedPorts)})
	}
	for _, mode := range n.NetworkModes {
		if mode != "none" {
			shown.Networks = append(shown.Networks, &api.NetworkResource{Mode: mode})
			shown.NodeNetworks = append(shown.NodeNetworks, &NodeNetwork{Mode: mode})
		}
	}
	return shown
}

// ReservedResources is what a node keeps back from jobs.
type ReservedResources struct {
	Cpu      ReservedCPU
	Memory   api.NodeMemoryResources
	Disk     api.NodeDiskResources
	Networks api.NodeReservedNetworkResources
}

// ReservedCPU is the compute that a node keeps back.
type ReservedCPU struct {
	CpuShares        int64
	ReservedCpuCores []uint16
}

func reservedResources(n *model.Node) *ReservedResources {
	return &ReservedResources{
		Cpu:      ReservedCPU{n.Reserved.CPU, n.Reserved.Cores},
		Memory:   api.NodeMemoryResources{MemoryMB: n.Reserved.MemoryMB},
		Disk:     api.NodeDiskResources{DiskMB: n.Reserved.DiskMB},
		Networks: api.NodeReservedNetworkResources{ReservedHostPorts: portList(n.ReservedPorts)},
	}
}

func hostNetworks(n *model.Node) map[string]*api.HostNetworkInfo {
	var named map[string]*api.HostNetworkInfo
	for _, a := range n.Addresses {
		if a.Network == model.DefaultNetwork || named[a.Network] != nil {
			continue
		}
		if named == nil {
			named = map[string]*api.HostNetworkInfo{}
		}
		named[a.Network] = &api.HostNetworkInfo{Name: a.Network, CIDR: a.CIDR, Interface: a.Device, ReservedPorts: portList(a.ReservedPorts)}
	}
	return named
}

// portList writes sorted ports as "22,8000-8100".
func portList(ports []int) string {
	var runs []string
	for len(ports) > 0 {
		n := 1
		for n < len(ports) && ports[n] == ports[0]+n {
			n++
		}
		run := strconv.Itoa(ports[0])
		if n > 1 {
			run += "-" + strconv.Itoa(ports[n-1])
		}
		runs, ports = append(runs, run), ports[n:]
	}
	return strings.Join(runs, ",")
}

// NodePool is a node pool. Unlike the api module's, its TTL encodes as a number.
type NodePool struct {
	Name                   string
	Description            string
	Meta                   map[string]string
	NodeIdentityTTL        time.Duration
	SchedulerConfiguration *api.NodePoolSchedulerConfiguration
	CreateIndex            uint64
	ModifyIndex            uint64
}

// NewNodePool shows a node pool.
func NewNodePool(p *api.NodePool) *NodePool {
	shown := NodePool(*p)
	if shown.NodeIdentityTTL == 0 {
		shown.NodeIdentityTTL = 24 * time.Hour
	}
	return &shown
}
