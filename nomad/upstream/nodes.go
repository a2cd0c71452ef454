package upstream

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
)

// lastUnixSecond is the end of the year 9999, past which JSON has no times.
const lastUnixSecond = 253402300799

type node struct {
	ID, SecretID, Name, Datacenter, NodeClass, NodePool, HTTPAddr string

	TLSEnabled        bool
	Attributes, Meta  map[string]string
	Drivers           map[string]api.DriverInfo
	NodeResources     nodeResources
	ReservedResources struct {
		Cpu struct {
			CpuShares        int64
			ReservedCpuCores []uint16
		}
		Memory   api.NodeMemoryResources
		Disk     api.NodeDiskResources
		Networks api.NodeReservedNetworkResources
	}
	NodeMaxAllocs int
	HostVolumes   map[string]struct {
		ID, Name, Path string
		ReadOnly       bool
	}
	CSIControllerPlugins, CSINodePlugins map[string]csiTask

	Status, StatusDescription, SchedulingEligibility   string
	StatusUpdatedAt                                    int64
	DrainStrategy                                      *api.DrainStrategy
	LastDrain                                          *api.DrainMetadata
	Events                                             []api.NodeEvent
	CreateIndex, ModifyIndex, LastMissedHeartbeatIndex uint64
	GCVolumesOnNodeGC                                  bool

	// These repeat other fields, or are a client's own settings, which it has in its configuration.
	Resources, Reserved, HostNetworks, Links, ComputedClass, CgroupParent dropped
	// These serve upstream's own protocol.
	IdentitySigningKeyID, LastAllocUpdateIndex dropped
}

type nodeResources struct {
	Cpu          api.NodeCpuResources
	Memory       api.NodeMemoryResources
	Disk         api.NodeDiskResources
	Networks     []api.NetworkResource
	NodeNetworks []struct {
		Mode, Device string
		Addresses    []struct {
			Address, Alias, ReservedPorts string
			Family, Gateway               dropped
		}
		MacAddress, Speed dropped
	}
	MinDynamicPort, MaxDynamicPort int
	// A job that needs either is refused.
	Devices, Processors dropped
}

func (n *node) key() key { return key{ID: n.ID} }

func (n *node) describe() string { return named("node", n.Name) + named(" with ID", n.ID) }

func (n *node) statusTime() time.Time {
	return time.Unix(min(max(n.StatusUpdatedAt, 0), lastUnixSecond), 0).UTC()
}

func (n *node) silent() bool {
	return n.Status == api.NodeStatusDown || n.Status == api.NodeStatusDisconnected
}

func (c *converter) readNodes() {
	for n := range c.in.nodes.each(c) {
		row, err := n.convert()
		if c.nodes[n.ID] = row; !c.refuse(n.describe(), err) {
			c.out.Nodes = append(c.out.Nodes, row)
		}
	}
}

func (n *node) convert() (*model.Node, error) {
	total, reserved := &n.NodeResources, &n.ReservedResources
	cores := slices.Concat(total.Cpu.ReservableCpuCores, reserved.Cpu.ReservedCpuCores)
	slices.Sort(cores)
	row := &model.Node{
		NodeFacts: model.NodeFacts{
			ID: n.ID, Name: n.Name, Datacenter: n.Datacenter, Pool: cmp.Or(n.NodePool, api.NodePoolDefault), Class: n.NodeClass,
			HTTPAddr: n.HTTPAddr, HTTPS: n.TLSEnabled, Attributes: n.Attributes, Meta: n.Meta, Drivers: n.Drivers,
			Total:     model.Capacity{CPU: total.Cpu.CpuShares, Cores: slices.Compact(cores), MemoryMB: total.Memory.MemoryMB, DiskMB: total.Disk.DiskMB},
			Reserved:  model.Capacity{CPU: reserved.Cpu.CpuShares, Cores: reserved.Cpu.ReservedCpuCores, MemoryMB: reserved.Memory.MemoryMB, DiskMB: reserved.Disk.DiskMB},
			MaxAllocs: n.NodeMaxAllocs, MinDynamicPort: total.MinDynamicPort, MaxDynamicPort: total.MaxDynamicPort,
			HostVolumes: map[string]model.HostVolume{}, CSI: n.csiFacts(),
		},
		SecretHash: model.Hash(n.SecretID), Status: n.Status, StatusDescription: n.StatusDescription,
		StatusUpdatedAt: n.statusTime(),
		Ineligible:      n.SchedulingEligibility == api.NodeSchedulingIneligible,
		Drain:           n.DrainStrategy, LastDrain: n.LastDrain, Events: n.Events, CreateIndex: n.CreateIndex, ModifyIndex: n.ModifyIndex,
	}
	// It has just been heard from, and only a ready node is expected to be heard from again.
	if row.Status == api.NodeStatusInit {
		row.Status = api.NodeStatusReady
	}
	for name, volume := range n.HostVolumes {
		row.HostVolumes[name] = model.HostVolume{ID: volume.ID, Path: volume.Path, ReadOnly: volume.ReadOnly}
	}
	err := cmp.Or(
		n.addNetworks(&row.NodeFacts), validate.Node(&row.NodeFacts, n.SecretID),
		oneOf("status", row.Status, api.NodeStatusReady, api.NodeStatusDown, api.NodeStatusDisconnected))
	if err != nil {
		return nil, err
	}
	return row, nil
}

func (n *node) addNetworks(facts *model.NodeFacts) (err error) {
	if facts.ReservedPorts, err = parsePorts(n.ReservedResources.Networks.ReservedHostPorts); err != nil {
		return err
	}
	cidrs := map[string]string{}
	for _, network := range n.NodeResources.Networks {
		cidrs[network.IP] = network.CIDR
		if network.Mode != "" && network.Mode != "host" {
			facts.NetworkModes = append(facts.NetworkModes, network.Mode)
		}
	}
	for _, network := range n.NodeResources.NodeNetworks {
		for _, a := range network.Addresses {
			address := model.NodeAddress{Network: a.Alias, Device: network.Device, IP: a.Address, CIDR: cidrs[a.Address]}
			if address.ReservedPorts, err = parsePorts(a.ReservedPorts); err != nil {
				return err
			}
			facts.Addresses = append(facts.Addresses, address)
		}
	}
	return nil
}

// parsePorts reads a list such as "22,8000-8100".
func parsePorts(list string) ([]int, error) {
	ports := map[int]bool{}
	listed := 0
	for part := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		from, to, _ := strings.Cut(part, "-")
		first, errFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
		last, errLast := strconv.ParseUint(strings.TrimSpace(cmp.Or(to, from)), 10, 16)
		// Ranges may overlap, but not without end.
		if listed += int(last - first); errFirst != nil || errLast != nil || last < first || listed > 1<<18 {
			return nil, fmt.Errorf("its reserved ports %.100q cannot be read", list)
		}
		for port := first; port <= last; port++ {
			ports[int(port)] = true
		}
	}
	return slices.Sorted(maps.Keys(ports)), nil
}

type hostVolume struct{ api.HostVolume }

func (v *hostVolume) key() key { return key{ID: v.ID} }

func (v *hostVolume) describe() string { return namedIn("host volume", v.Namespace, v.Name) }

func (c *converter) readHostVolumes() {
	for v := range c.in.hostVolumes.each(c) {
		c.refuse(v.describe(), validate.HostVolume(model.Copy(&v.HostVolume)))
		c.out.HostVolumes = append(c.out.HostVolumes, &v.HostVolume)
		// Drover's scheduler reads these from the node.
		if node := c.nodes[v.NodeID]; node != nil && node.HostVolumes[v.Name].ID == v.ID {
			offered := node.HostVolumes[v.Name]
			offered.Namespace = v.Namespace
			for _, capability := range v.RequestedCapabilities {
				offered.Capabilities = append(offered.Capabilities, *capability)
			}
			node.HostVolumes[v.Name] = offered
		}
	}
}
