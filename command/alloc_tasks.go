package command

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

// group returns the allocation's task group, which is empty if its job is missing.
func (a *allocInfo) group() api.TaskGroup {
	if a.Job == nil {
		return api.TaskGroup{}
	}
	return deref(a.Job.LookupTaskGroup(a.TaskGroup))
}

func (a *allocInfo) taskNames() (names []string) {
	for _, task := range a.group().Tasks {
		names = append(names, task.Name)
	}
	return names
}

// reportedTasks returns the tasks that have a state, ordered by lifecycle and then name.
func (a *allocInfo) reportedTasks() (tasks []*api.Task) {
	declared := a.group().Tasks
	for name := range sorted(a.TaskStates) {
		task := &api.Task{Name: name}
		if i := slices.IndexFunc(declared, func(t *api.Task) bool { return t.Name == name }); i >= 0 {
			task = declared[i]
		}
		tasks = append(tasks, task)
	}
	order := []string{"prestart", "prestart sidecar", "poststart", "poststart sidecar", "poststop", ""}
	slices.SortStableFunc(tasks, func(a, b *api.Task) int {
		return slices.Index(order, lifecycleText(a)) - slices.Index(order, lifecycleText(b))
	})
	return tasks
}

// lifecycleText is empty for a main task.
func lifecycleText(task *api.Task) string {
	lifecycle := deref(task.Lifecycle)
	if lifecycle.Sidecar {
		return lifecycle.Hook + " sidecar"
	}
	return lifecycle.Hook
}

func eventText(event *api.TaskEvent) string { return cmp.Or(event.DisplayMessage, event.Message) }

// printTask shows one task of an allocation. usage is nil if the node gave none.
func (c *call) printTask(a *allocInfo, task *api.Task, usage *api.ResourceUsage, detail bool) {
	state := a.TaskStates[task.Name]
	c.section(fmt.Sprintf("Task %q%s is %q", task.Name, inBrackets(lifecycleText(task)), state.State),
		"Task Resources:\n"+taskResources(a, task.Name, usage))
	if usage != nil {
		if len(usage.DeviceStats) > 0 {
			c.section("Device Stats", deviceSummaries(usage.DeviceStats))
		}
		if detail {
			c.printTaskUsage(usage)
		}
	}
	c.printTaskVolumes(a, task)

	var p format.Pairs
	p.Add("Started At", timeOrNA(state.StartedAt))
	p.Add("Finished At", timeOrNA(state.FinishedAt))
	p.Add("Total Restarts", state.Restarts)
	p.Add("Last Restart", timeOrNA(state.LastRestart))
	c.section("Task Events:", p.String())

	events := format.NewTable("Time|Type|Description")
	for _, event := range slices.Backward(state.Events) {
		events.Row(timestamp(event.Time), event.Type, eventText(event))
	}
	c.section("Recent Events:", events.String())
}

func taskResources(a *allocInfo, task string, usage *api.ResourceUsage) string {
	allocated := deref(a.AllocatedResources)
	granted := deref(allocated.Tasks[task])
	cpu, memory := fmt.Sprintf("%d MHz", granted.Cpu.CpuShares), format.Megabytes(granted.Memory.MemoryMB)
	if usage != nil && usage.CpuStats != nil {
		cpu = fmt.Sprintf("%d/%s", int64(usage.CpuStats.TotalTicks), cpu)
	}
	if usage != nil && usage.MemoryStats != nil {
		memory = format.Bytes(memoryUsed(usage.MemoryStats)) + "/" + memory
	}
	memories := []string{memory}
	if limit := granted.Memory.MemoryMaxMB; limit > 0 && limit != granted.Memory.MemoryMB {
		memories = append(memories, "Max: "+format.Megabytes(limit))
	}
	var addresses []string
	for _, network := range granted.Networks {
		for _, port := range slices.Concat(network.DynamicPorts, network.ReservedPorts) {
			addresses = append(addresses, port.Label+": "+net.JoinHostPort(network.IP, strconv.Itoa(port.Value)))
		}
	}

	table := format.NewTable("CPU|Memory|Disk|Addresses")
	table.Blank = true
	for i := range max(len(memories), len(addresses)) {
		cell := func(column ...string) string {
			if i < len(column) {
				return column[i]
			}
			return ""
		}
		table.Row(cell(cpu), cell(memories...), cell(format.Megabytes(allocated.Shared.DiskMB)), cell(addresses...))
	}
	return table.String()
}

// memoryUsed is the resident size, or the total where a driver does not measure that.
func memoryUsed(m *api.MemoryStats) uint64 {
	if m.RSS == 0 && !slices.Contains(m.Measured, "RSS") {
		return m.Usage
	}
	return m.RSS
}

func (c *call) printTaskVolumes(a *allocInfo, task *api.Task) {
	host, csi := format.NewTable("ID|Read Only"), format.NewTable("ID|Read Only")
	if c.verbose() {
		csi = format.NewTable("Name|ID|Plugin|Provider|Schedulable|Read Only|Mount Options")
	}
	for _, mount := range task.VolumeMounts {
		name, readOnly := deref(mount.Volume), deref(mount.ReadOnly)
		request := deref(a.group().Volumes[name])
		switch {
		case request.Type != "csi":
			host.Row(name, readOnly)
		case !c.verbose():
			csi.Row(name, readOnly)
		default:
			id := volumeID(&request, a.Name)
			v, _, err := c.client.CSIVolumes().Info(id, c.query(a.Namespace))
			if err != nil {
				c.warnf("Error querying volume %q: %v", id, err)
				continue
			}
			csi.Row(name, v.ID, v.PluginID, v.Provider, v.Schedulable, readOnly, mountOptionsText(deref(request.MountOptions), deref(v.MountOptions)))
		}
	}
	if !host.Empty() {
		c.section("Host Volumes:", host.String())
	}
	if !csi.Empty() {
		c.section("CSI Volumes:", csi.String())
	}
}

// volumeID is the volume that a request stands for in the allocation with that name.
func volumeID(request *api.VolumeRequest, allocName string) string {
	if i := strings.LastIndex(allocName, "["); request.PerAlloc && i >= 0 {
		return request.Source + allocName[i:]
	}
	return request.Source
}

// mountOptionsText lays each of a job's options over the volume's.
func mountOptionsText(job, volume api.CSIMountOptions) string {
	var parts []string
	if fsType := cmp.Or(job.FSType, volume.FSType); fsType != "" {
		parts = append(parts, "fs_type: "+fsType)
	}
	if flags := cmp.Or(strings.Join(job.MountFlags, ", "), strings.Join(volume.MountFlags, ", ")); flags != "" {
		parts = append(parts, "flags: "+flags)
	}
	return strings.Join(parts, " ")
}
