package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

func percent(value float64) string { return fmt.Sprintf("%.2f%%", value) }

// printTaskUsage shows what "alloc status -stats" adds to a task.
func (c *call) printTaskUsage(usage *api.ResourceUsage) {
	m, cpu := deref(usage.MemoryStats), deref(usage.CpuStats)
	c.printMeasured("Memory Stats", m.Measured, map[string]string{
		"RSS":              format.Bytes(m.RSS),
		"Cache":            format.Bytes(m.Cache),
		"Swap":             format.Bytes(m.Swap),
		"Usage":            format.Bytes(m.Usage),
		"Max Usage":        format.Bytes(m.MaxUsage),
		"Kernel Usage":     format.Bytes(m.KernelUsage),
		"Kernel Max Usage": format.Bytes(m.KernelMaxUsage),
	})
	c.printMeasured("CPU Stats", cpu.Measured, map[string]string{
		"Percent":           percent(cpu.Percent),
		"System Mode":       percent(cpu.SystemMode),
		"User Mode":         percent(cpu.UserMode),
		"Throttled Periods": fmt.Sprint(cpu.ThrottledPeriods),
		"Throttled Time":    fmt.Sprint(cpu.ThrottledTime),
	})
	c.printDeviceStats(usage.DeviceStats)
}

// printMeasured shows those of the values that the driver measures.
func (c *call) printMeasured(heading string, measured []string, values map[string]string) {
	var names []string
	var row []any
	for name, value := range sorted(values) {
		if slices.Contains(measured, name) {
			names, row = append(names, name), append(row, value)
		}
	}
	if len(names) > 0 {
		table := format.NewTable(strings.Join(names, "|"))
		table.Row(row...)
		c.section(heading, table.String())
	}
}

// printHostStats shows what "node status -stats" adds.
func (c *call) printHostStats(host *api.HostStats) {
	var cpus, disks []format.Pairs
	for _, cpu := range host.CPU {
		cpus = append(cpus, format.Pairs{
			{"CPU", cpu.CPU}, {"User", percent(cpu.User)}, {"System", percent(cpu.System)}, {"Idle", percent(cpu.Idle)},
		})
	}
	c.printBlocks("CPU Stats", cpus)

	m := deref(host.Memory)
	c.section("Memory Stats", format.Pairs{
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
	c.printBlocks("Disk Stats", disks)
	c.printDeviceStats(host.DeviceStats)
}

// printBlocks shows a section of several blocks of pairs, unless there are none.
func (c *call) printBlocks(heading string, blocks []format.Pairs) {
	var texts []string
	for _, block := range blocks {
		texts = append(texts, block.String())
	}
	if len(texts) > 0 {
		c.section(heading, strings.Join(texts, "\n\n"))
	}
}

func devicesByName(groups []*api.DeviceGroupStats) map[string]api.DeviceStats {
	devices := map[string]api.DeviceStats{}
	for _, g := range groups {
		for id, stats := range g.InstanceStats {
			devices[fmt.Sprintf("%s/%s/%s[%s]", g.Vendor, g.Type, g.Name, id)] = deref(stats)
		}
	}
	return devices
}

func deviceSummaries(groups []*api.DeviceGroupStats) string {
	table := format.NewTable("Device|Summary")
	for name, device := range sorted(devicesByName(groups)) {
		table.Row(name, device.Summary.String())
	}
	return table.Body()
}

func (c *call) printDeviceStats(groups []*api.DeviceGroupStats) {
	var blocks []format.Pairs
	for name, device := range sorted(devicesByName(groups)) {
		p := format.Pairs{{"Device", format.Text(name)}}
		for key, value := range sorted(flattenStats(device.Stats)) {
			p.Add(key, value.String())
		}
		blocks = append(blocks, p)
	}
	c.printBlocks("Device Stats", blocks)
}

// flattenStats joins the names of nested statistics with dots.
func flattenStats(stats *api.StatObject) map[string]*api.StatValue {
	flat := map[string]*api.StatValue{}
	maps.Copy(flat, deref(stats).Attributes)
	for outer, nested := range deref(stats).Nested {
		for inner, value := range flattenStats(nested) {
			flat[outer+"."+inner] = value
		}
	}
	return flat
}
