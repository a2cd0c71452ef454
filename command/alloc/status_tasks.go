package alloc

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
)

func taskNames(a *lookup.AllocInfo) (names []string) {
	for _, task := range a.Group().Tasks {
		names = append(names, task.Name)
	}
	return names
}

// reportedTasks returns the tasks that have a state, ordered by lifecycle and then name.
func reportedTasks(a *lookup.AllocInfo) (tasks []*api.Task) {
	declared := a.Group().Tasks
	for name := range format.Sorted(a.TaskStates) {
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
	lifecycle := ptr.Deref(task.Lifecycle)
	if lifecycle.Sidecar {
		return lifecycle.Hook + " sidecar"
	}
	return lifecycle.Hook
}

// printTask shows one task of an allocation. usage is nil if the node gave none.
func printTask(c *cli.Call, a *lookup.AllocInfo, task *api.Task, usage *api.ResourceUsage, detail bool) {
	state := a.TaskStates[task.Name]
	c.Section(fmt.Sprintf("Task %q%s is %q", task.Name, format.InParens(lifecycleText(task)), state.State),
		"Task Resources:\n"+taskResources(a, task.Name, usage))
	if usage != nil {
		if len(usage.DeviceStats) > 0 {
			c.Section("Device Stats", show.DeviceSummaries(usage.DeviceStats))
		}
		if detail {
			show.PrintTaskUsage(c, usage)
		}
	}
	printTaskVolumes(c, a, task)

	var p format.Pairs
	p.Add("Started At", format.TimeOrNA(state.StartedAt))
	p.Add("Finished At", format.TimeOrNA(state.FinishedAt))
	p.Add("Total Restarts", state.Restarts)
	p.Add("Last Restart", format.TimeOrNA(state.LastRestart))
	c.Section("Task Events:", p.String())

	events := format.NewTable("Time|Type|Description")
	for _, event := range slices.Backward(state.Events) {
		events.Row(format.Timestamp(event.Time), event.Type, show.TaskEvent(event))
	}
	c.Section("Recent Events:", events.String())
}

func taskResources(a *lookup.AllocInfo, task string, usage *api.ResourceUsage) string {
	allocated := ptr.Deref(a.AllocatedResources)
	granted := ptr.Deref(allocated.Tasks[task])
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

func printTaskVolumes(c *cli.Call, a *lookup.AllocInfo, task *api.Task) {
	host, csi := format.NewTable("ID|Read Only"), format.NewTable("ID|Read Only")
	if c.Verbose() {
		csi = format.NewTable("Name|ID|Plugin|Provider|Schedulable|Read Only|Mount Options")
	}
	for _, mount := range task.VolumeMounts {
		name, readOnly := ptr.Deref(mount.Volume), ptr.Deref(mount.ReadOnly)
		request := ptr.Deref(a.Group().Volumes[name])
		switch {
		case request.Type != "csi":
			host.Row(name, readOnly)
		case !c.Verbose():
			csi.Row(name, readOnly)
		default:
			id := show.VolumeID(&request, a.Name)
			v, _, err := c.Client.CSIVolumes().Info(id, c.Query(a.Namespace))
			if err != nil {
				c.Warnf("Error querying volume %q: %v", id, err)
				continue
			}
			csi.Row(name, v.ID, v.PluginID, v.Provider, v.Schedulable, readOnly, show.MountOptions(ptr.Deref(request.MountOptions), ptr.Deref(v.MountOptions)))
		}
	}
	if !host.Empty() {
		c.Section("Host Volumes:", host.String())
	}
	if !csi.Empty() {
		c.Section("CSI Volumes:", csi.String())
	}
}
