package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
)

// maxStatsRequests bounds concurrent requests, well below the 100 connections that
// upstream's agents allow a caller.
const maxStatsRequests = 32

// A nodeReport is what "node status" has gathered about one node.
type nodeReport struct {
	*cli.Call
	node    *api.Node
	running []*api.Allocation
	host    *api.HostStats // nil if the node gave none
}

func (o *nodeStatus) print(c *cli.Call, node *api.Node) error {
	allocs, err := nodeAllocs(c, node.ID)
	if err != nil {
		return err
	}
	r := nodeReport{Call: c, node: node, running: runningAllocs(allocs)}
	ctx, cancel := context.WithTimeout(c.Ctx, show.NodeTimeout)
	defer cancel()
	var statsErr error
	if !o.short {
		r.host, statsErr = c.Client.Nodes().Stats(node.ID, c.Query("").WithContext(ctx))
	}

	c.Println(r.fields(o.short).String())
	if !o.short {
		if c.Verbose() {
			r.printStorageAndNetworks()
			r.printDrivers()
		}
		r.printEvents()
		r.printResources(ctx)
		if o.stats && r.host != nil {
			show.PrintHostStats(c, r.host)
		}
	}
	r.printAllocs(allocs)
	if c.Verbose() {
		r.printAttributes()
	}
	if o.stats && statsErr != nil {
		return show.StatsError(statsErr)
	}
	return nil
}

func joinKeys[V any](m map[string]V) string { return strings.Join(slices.Sorted(maps.Keys(m)), ",") }

func (r nodeReport) fields(short bool) (p format.Pairs) {
	n := r.node
	p.Add("ID", n.ID)
	p.Add("Name", n.Name)
	p.Add("Node Pool", n.NodePool)
	p.Add("Class", n.NodeClass)
	p.Add("DC", n.Datacenter)
	p.Add("Drain", drainText(n))
	p.Add("Eligibility", n.SchedulingEligibility)
	p.Add("Status", n.Status)
	if n.StatusDescription != "" {
		p.Add("Status Description", n.StatusDescription)
	}
	p.Add("CSI Controllers", joinKeys(n.CSIControllerPlugins))
	p.Add("CSI Drivers", joinKeys(n.CSINodePlugins))
	if r.host != nil {
		p.Add("Uptime", time.Duration(r.host.Uptime)*time.Second)
	}
	if r.Verbose() && !short {
		return p // the rest have sections of their own
	}
	p.Add("Host Volumes", joinKeys(n.HostVolumes))
	p.Add("Host Networks", joinKeys(n.HostNetworks))
	p.Add("CSI Volumes", strings.Join(slices.Compact(slices.Sorted(maps.Values(r.csiVolumeNames()))), ","))
	var drivers []string
	for name, driver := range format.Sorted(n.Drivers) {
		if driver.Detected && !driver.Healthy && !short {
			name += " (unhealthy)"
		}
		if driver.Detected {
			drivers = append(drivers, name)
		}
	}
	if short {
		p.Add("Drivers", strings.Join(drivers, ","))
	} else {
		p.Add("Driver Status", strings.Join(drivers, ","))
	}
	return p
}

func drainText(n *api.Node) string {
	drain := n.DrainStrategy
	if drain == nil {
		return fmt.Sprint(n.Drain)
	}
	text := "true; " + format.Time(drain.ForceDeadline) + " deadline"
	if drain.Deadline < 0 {
		text = "true; force drain"
	} else if drain.ForceDeadline.IsZero() {
		text = "true; no deadline"
	}
	if drain.IgnoreSystemJobs {
		text += "; ignoring system jobs"
	}
	return text
}

// csiVolumeNames maps the IDs of the volumes in use to the names that jobs gave them.
func (r nodeReport) csiVolumeNames() map[string]string {
	names := map[string]string{}
	for _, a := range r.running {
		for name, request := range (&lookup.AllocInfo{Allocation: *a}).Group().Volumes {
			if request.Type == "csi" {
				names[show.VolumeID(request, a.Name)] = name
			}
		}
	}
	return names
}

func (r nodeReport) printStorageAndNetworks() {
	if len(r.node.HostVolumes) > 0 {
		table := format.NewTable("Name|ReadOnly|Source")
		for name, v := range format.Sorted(r.node.HostVolumes) {
			table.Row(name, v.ReadOnly, v.Path)
		}
		r.Section("Host Volumes", table.String())
	}
	if len(r.node.HostNetworks) > 0 {
		table := format.NewTable("Name|CIDR|Interface|ReservedPorts")
		for name, n := range format.Sorted(r.node.HostNetworks) {
			table.Row(name, n.CIDR, n.Interface, n.ReservedPorts)
		}
		r.Section("Host Networks", table.String())
	}
	names := r.csiVolumeNames()
	if len(names) == 0 {
		return
	}
	volumes, err := r.Client.Nodes().CSIVolumes(r.node.ID, r.Query(api.AllNamespacesNamespace))
	if err != nil {
		r.Warnf("Error querying the node's volumes: %v", err)
		return
	}
	table := format.NewTable("ID|Name|Namespace|Plugin ID|Schedulable|Provider|Access Mode")
	for _, v := range volumes {
		if name, inUse := names[v.ID]; inUse {
			table.Row(v.ID, name, v.Namespace, v.PluginID, v.Schedulable, v.Provider, v.AccessMode)
		}
	}
	r.Section("CSI Volumes", table.String())
}

func (r nodeReport) printDrivers() {
	table := format.NewTable("Driver|Detected|Healthy|Message|Time")
	for name, d := range format.Sorted(r.node.Drivers) {
		table.Row(name, d.Detected, d.Healthy, d.HealthDescription, format.Time(d.UpdateTime))
	}
	r.Section("Drivers", table.String())
}

func (r nodeReport) printEvents() {
	table := format.NewTable("Time|Subsystem|Message|Details")
	table.ShowIf(r.Verbose(), "Details")
	for _, event := range slices.Backward(r.node.Events) {
		subsystem := event.Subsystem
		if driver := event.Details["driver"]; driver != "" {
			subsystem += ": " + driver
		}
		var details []string
		for key, value := range format.Sorted(event.Details) {
			details = append(details, key+": "+value)
		}
		table.Row(format.Time(event.Timestamp), subsystem, event.Message, strings.Join(details, ", "))
	}
	r.Section("Node Events", table.String())
}

func (r nodeReport) printResources(ctx context.Context) {
	total, reserved := ptr.Deref(r.node.NodeResources), ptr.Deref(r.node.ReservedResources)
	ofCPU := fmt.Sprintf("/%d MHz", total.Cpu.CpuShares-int64(reserved.Cpu.CpuShares))
	ofMemory := "/" + format.Megabytes(total.Memory.MemoryMB-int64(reserved.Memory.MemoryMB))
	ofDisk := "/" + format.Megabytes(total.Disk.DiskMB-int64(reserved.Disk.DiskMB))

	var cpu, memory, disk int64
	for _, a := range r.running {
		// This can be less than the sum of the tasks, which do not all run at once.
		reserved := ptr.Deref(a.Resources) //nolint:staticcheck // AllocatedResources has no total
		cpu += int64(ptr.Deref(reserved.CPU))
		memory += int64(ptr.Deref(reserved.MemoryMB))
		disk += ptr.Deref(a.AllocatedResources).Shared.DiskMB
	}
	count := fmt.Sprint(len(r.running))
	if r.node.NodeMaxAllocs > 0 {
		count += fmt.Sprintf("/%d", r.node.NodeMaxAllocs)
	}
	table := format.NewTable("CPU|Memory|Disk|Alloc Count")
	table.Row(fmt.Sprint(cpu)+ofCPU, format.Megabytes(memory)+ofMemory, format.Megabytes(disk)+ofDisk, count)
	r.Section("Allocated Resources", table.String())

	if r.host == nil {
		return
	}
	if ticks, bytes, err := r.allocUsage(ctx); err == nil {
		table = format.NewTable("CPU|Memory")
		table.Row(fmt.Sprint(int64(ticks))+ofCPU, format.Bytes(bytes)+ofMemory)
		r.Section("Allocation Resource Utilization", table.String())
	}
	r.printHostUsage(total.Cpu.CpuShares)
}

// allocUsage adds up what the running allocations use. It asks about many at
// once, since the node may take a moment to measure each.
func (r nodeReport) allocUsage(ctx context.Context) (ticks float64, bytes uint64, err error) {
	stats, errs := make([]*api.AllocResourceUsage, len(r.running)), make([]error, len(r.running))
	slots := make(chan struct{}, maxStatsRequests)
	var requests sync.WaitGroup
	for i, a := range r.running {
		slots <- struct{}{}
		requests.Go(func() {
			stats[i], errs[i] = r.Client.Allocations().Stats(a, r.Query(a.Namespace).WithContext(ctx))
			<-slots
		})
	}
	requests.Wait()
	for _, s := range stats {
		usage := ptr.Deref(ptr.Deref(s).ResourceUsage)
		ticks += ptr.Deref(usage.CpuStats).TotalTicks
		// Unlike a task's figure, upstream's sum includes the cache where it is known.
		memory := ptr.Deref(usage.MemoryStats)
		bytes += cmp.Or(memory.Usage, memory.RSS)
	}
	return ticks, bytes, cmp.Or(errs...)
}

func (r nodeReport) printHostUsage(totalMHz int64) {
	device := r.node.Attributes["unique.storage.volume"]
	disk := "(" + device + ")"
	for _, d := range r.host.DiskStats {
		if d.Device == device {
			disk = format.Bytes(d.Used) + "/" + format.Bytes(d.Size)
		}
	}
	memory := ptr.Deref(r.host.Memory)
	table := format.NewTable("CPU|Memory|Disk")
	table.Row(fmt.Sprintf("%d/%d MHz", int64(r.host.CPUTicksConsumed), totalMHz),
		format.Bytes(memory.Used)+"/"+format.Bytes(memory.Total), disk)
	r.Section("Host Resource Utilization", table.String())
	if len(r.host.DeviceStats) > 0 {
		r.Section("Device Resource Utilization", show.DeviceSummaries(r.host.DeviceStats))
	}
}

func (r nodeReport) printAllocs(allocs []*api.Allocation) {
	var stubs []*api.AllocationListStub
	for _, a := range allocs {
		// Allocation.Stub would panic on an allocation without its job.
		stubs = append(stubs, &api.AllocationListStub{
			ID: a.ID, EvalID: a.EvalID, NodeID: a.NodeID, TaskGroup: a.TaskGroup, JobVersion: ptr.Deref(ptr.Deref(a.Job).Version),
			DesiredStatus: a.DesiredStatus, ClientStatus: a.ClientStatus, CreateTime: a.CreateTime, ModifyTime: a.ModifyTime,
		})
	}
	r.Section("Allocations", show.AllocTableWithout(r.Call, stubs, "Node Name"))
}

func (r nodeReport) printAttributes() {
	r.Section("Attributes", format.PairsOf(r.node.Attributes).String())
	var devices []format.Pairs
	for _, d := range ptr.Deref(r.node.NodeResources).Devices {
		var p format.Pairs
		p.Add("Device Group", d.ID())
		devices = append(devices, append(p, format.PairsOf(d.Attributes)...))
	}
	r.PrintBlocks("Device Group Attributes", devices)
	r.Section("Meta", format.PairsOf(r.node.Meta).String())
}
