package show

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/ptr"
)

func percent(value float64) string { return fmt.Sprintf("%.2f%%", value) }

// PrintTaskUsage shows what "alloc status -stats" adds to a task.
func PrintTaskUsage(c *cli.Call, usage *api.ResourceUsage) {
	m, cpu := ptr.Deref(usage.MemoryStats), ptr.Deref(usage.CpuStats)
	printMeasured(c, "Memory Stats", m.Measured, map[string]string{
		"RSS":              format.Bytes(m.RSS),
		"Cache":            format.Bytes(m.Cache),
		"Swap":             format.Bytes(m.Swap),
		"Usage":            format.Bytes(m.Usage),
		"Max Usage":        format.Bytes(m.MaxUsage),
		"Kernel Usage":     format.Bytes(m.KernelUsage),
		"Kernel Max Usage": format.Bytes(m.KernelMaxUsage),
	})
	printMeasured(c, "CPU Stats", cpu.Measured, map[string]string{
		"Percent":           percent(cpu.Percent),
		"System Mode":       percent(cpu.SystemMode),
		"User Mode":         percent(cpu.UserMode),
		"Throttled Periods": fmt.Sprint(cpu.ThrottledPeriods),
		"Throttled Time":    fmt.Sprint(cpu.ThrottledTime),
	})
	printDeviceStats(c, usage.DeviceStats)
}

// printMeasured shows those of the values that the driver measures.
func printMeasured(c *cli.Call, heading string, measured []string, values map[string]string) {
	var names []string
	var row []any
	for name, value := range format.Sorted(values) {
		if slices.Contains(measured, name) {
			names, row = append(names, name), append(row, value)
		}
	}
	if len(names) > 0 {
		table := format.NewTable(strings.Join(names, "|"))
		table.Row(row...)
		c.Section(heading, table.String())
	}
}

// PrintHostStats shows what "node status -stats" adds.
func PrintHostStats(c *cli.Call, host *api.HostStats) {
	var cpus, disks []format.Pairs
	for _, cpu := range host.CPU {
		cpus = append(cpus, format.Pairs{
			{"CPU", cpu.CPU}, {"User", percent(cpu.User)}, {"System", percent(cpu.System)}, {"Idle", percent(cpu.Idle)},
		})
	}
	c.PrintBlocks("CPU Stats", cpus)

	m := ptr.Deref(host.Memory)
	c.Section("Memory Stats", format.Pairs{
		{"Total", format.Bytes(m.Total)}, {"Available", format.Bytes(m.Available)},
		{"Used", format.Bytes(m.Used)}, {"Free", format.Bytes(m.Free)},
	}.String())

	for _, d := range host.DiskStats {
		disks = append(disks, format.Pairs{
			{"Device", format.Text(d.Device)}, {"MountPoint", format.Text(d.Mountpoint)},
			{"Size", format.Bytes(d.Size)}, {"Used", format.Bytes(d.Used)}, {"Available", format.Bytes(d.Available)},
			{"Used Percent", percent(d.UsedPercent)}, {"Inodes Percent", percent(d.InodesUsedPercent)},
		})
	}
	c.PrintBlocks("Disk Stats", disks)
	printDeviceStats(c, host.DeviceStats)
}

func devicesByName(groups []*api.DeviceGroupStats) map[string]api.DeviceStats {
	devices := map[string]api.DeviceStats{}
	for _, g := range groups {
		for id, stats := range g.InstanceStats {
			devices[fmt.Sprintf("%s/%s/%s[%s]", g.Vendor, g.Type, g.Name, id)] = ptr.Deref(stats)
		}
	}
	return devices
}

// DeviceSummaries has one line for each device.
func DeviceSummaries(groups []*api.DeviceGroupStats) string {
	table := format.NewTable("Device|Summary")
	for name, device := range format.Sorted(devicesByName(groups)) {
		table.Row(name, device.Summary.String())
	}
	return table.Body()
}

func printDeviceStats(c *cli.Call, groups []*api.DeviceGroupStats) {
	var blocks []format.Pairs
	for name, device := range format.Sorted(devicesByName(groups)) {
		p := format.Pairs{{"Device", format.Text(name)}}
		for key, value := range format.Sorted(flattenStats(device.Stats)) {
			p.Add(key, value.String())
		}
		blocks = append(blocks, p)
	}
	c.PrintBlocks("Device Stats", blocks)
}

// flattenStats joins the names of nested statistics with dots.
func flattenStats(stats *api.StatObject) map[string]*api.StatValue {
	flat := map[string]*api.StatValue{}
	maps.Copy(flat, ptr.Deref(stats).Attributes)
	for outer, nested := range ptr.Deref(stats).Nested {
		for inner, value := range flattenStats(nested) {
			flat[outer+"."+inner] = value
		}
	}
	return flat
}

// NodeTimeout bounds a status command's requests to a node, which may be down.
const NodeTimeout = 3 * time.Second

// StatsError explains why -stats showed nothing.
func StatsError(err error) error {
	return cli.Failf("The -stats flag could not be honored, as the agent gave no resource usage: %w", err)
}
