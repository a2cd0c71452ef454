package telemetry

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/usage"
	"github.com/drover/drover/model"
)

const megabyte = 1 << 20

func (r *Reading) addClient(snapshot *client.MetricsSnapshot) {
	facts, status, eligibility := &snapshot.Facts, api.NodeStatusInit, api.NodeSchedulingEligible
	if snapshot.Registered {
		status = api.NodeStatusReady
	}
	if snapshot.Ineligible {
		eligibility = api.NodeSchedulingIneligible
	}
	node := labels{
		{"node_id", facts.ID}, {"datacenter", facts.Datacenter}, {"node_class", cmp.Or(facts.Class, "none")}, {"node_pool", facts.Pool},
		{"node_status", status}, {"node_scheduling_eligibility", eligibility},
	}
	r.addAllocated(snapshot, node)
	r.addAllocCounts(snapshot.Allocs, node)
	if snapshot.Host != nil {
		r.addHost(snapshot.Host, node)
	}
	for _, alloc := range snapshot.Allocs {
		for _, spec := range alloc.Alloc.TaskGroup().Tasks {
			l := r.taskLabels(alloc.Alloc, spec)
			restored := alloc.Alloc.CreateTime.Before(processStart)
			r.addTaskCounters(alloc.Tasks[spec.Name], l, restored)
			if used, measured := alloc.Used[spec.Name]; measured {
				r.addTaskUsage(used, alloc.Alloc.Resources.Tasks[spec.Name], l, restored)
			}
		}
	}
}

// addAllocated counts what is not yet released, as the scheduler does.
func (r *Reading) addAllocated(snapshot *client.MetricsSnapshot, node labels) {
	var held model.Amounts
	var maxMemory int64
	for _, alloc := range snapshot.Allocs {
		if alloc.ReleasedAt.IsZero() {
			held.Add(alloc.Alloc.Resources.Amounts(), +1)
			for _, task := range alloc.Alloc.Resources.Tasks {
				maxMemory += max(task.MemoryMB, task.MemoryMaxMB)
			}
		}
	}
	free := snapshot.Facts.Allocatable()
	free.Add(held, -1)
	addGauge(r, "client.allocated.cpu", held[model.CPUMHz], node)
	addGauge(r, "client.allocated.memory", held[model.MemoryMB], node)
	addGauge(r, "client.allocated.max_memory", maxMemory, node)
	addGauge(r, "client.allocated.disk", held[model.DiskMB], node)
	addGauge(r, "client.unallocated.cpu", free[model.CPUMHz], node)
	addGauge(r, "client.unallocated.memory", free[model.MemoryMB], node)
	addGauge(r, "client.unallocated.disk", free[model.DiskMB], node)
}

func (r *Reading) addAllocCounts(all []client.AllocMetrics, node labels) {
	allocs := map[string]int{"blocked": 0, "migrating": 0, "pending": 0, "running": 0, "terminal": 0}
	tasks := map[string]int{"pending": 0, "running": 0, "dead": 0}
	for _, alloc := range all {
		switch {
		case alloc.Status == api.AllocClientStatusRunning:
			allocs["running"]++
		case alloc.Status != api.AllocClientStatusPending:
			allocs["terminal"]++
		case alloc.Blocked:
			allocs["blocked"]++
		case alloc.NeedsPrevious:
			allocs["migrating"]++
		default:
			allocs["pending"]++
		}
		for _, task := range alloc.Tasks {
			switch task.Phase {
			case lifecycle.Running:
				tasks["running"]++
			case lifecycle.Dead:
				tasks["dead"]++
			default:
				tasks["pending"]++
			}
		}
	}
	for state, count := range allocs {
		addGauge(r, "client.allocations."+state, count, node)
	}
	for state, count := range tasks {
		addGauge(r, "client.tasks."+state, count, node)
	}
}

func (r *Reading) addHost(host *usage.Host, node labels) {
	addGauge(r, "client.uptime", host.Uptime, node)
	addGauge(r, "client.host.memory.total", host.Memory.Total, node)
	addGauge(r, "client.host.memory.available", host.Memory.Available, node)
	addGauge(r, "client.host.memory.used", host.Memory.Used, node)
	addGauge(r, "client.host.memory.free", host.Memory.Free, node)
	for _, core := range host.CPU {
		l := node.with("cpu", core.CPU)
		addGauge(r, "client.host.cpu.user", core.User, l)
		addGauge(r, "client.host.cpu.system", core.System, l)
		addGauge(r, "client.host.cpu.idle", core.Idle, l)
		addGauge(r, "client.host.cpu.total", core.TotalPercent, l)
		addGauge(r, "client.host.cpu.total_percent", core.TotalPercent, l)
		r.addTicks("client.host.cpu", core.TotalTicks, core.TicksSpent, l, true)
	}
	for _, disk := range host.DiskStats {
		l := node.with("disk", disk.Device)
		addGauge(r, "client.host.disk.size", disk.Size, l)
		addGauge(r, "client.host.disk.used", disk.Used, l)
		addGauge(r, "client.host.disk.available", disk.Available, l)
		addGauge(r, "client.host.disk.used_percent", disk.UsedPercent, l)
		addGauge(r, "client.host.disk.inodes_percent", disk.InodesUsedPercent, l)
	}
}

// addTicks adds a load in MHz, and a counter that grows by that much each second.
func (r *Reading) addTicks(prefix string, load, spent float64, l labels, inherited bool) {
	addGauge(r, prefix+".total_ticks", load, l)
	s := series{name: prefix + ".total_ticks_count", kind: counter, value: spent, labels: l, inherited: inherited}
	s.recent.add(load * r.config.InMemoryInterval.Seconds())
	r.add(s)
}

func (r *Reading) taskLabels(alloc *model.Allocation, task *api.Task) labels {
	l := labels{
		{"job", alloc.JobID}, {"task_group", alloc.GroupName}, {"alloc_id", alloc.ID}, {"task", task.Name}, {"namespace", alloc.Namespace},
	}.withParent(alloc.Job)
	if !r.config.IncludeAllocMeta {
		return l
	}
	meta := map[string]string{}
	for _, layer := range []map[string]string{alloc.Job.Spec.Meta, alloc.TaskGroup().Meta, task.Meta} {
		maps.Copy(meta, layer)
	}
	return r.withMeta(l, meta)
}

// withMeta adds a job's meta keys as labels. None can override a label that the agent sets.
func (r *Reading) withMeta(l labels, meta map[string]string) labels {
	const maxMetaLabels = 64
	most := len(l) + maxMetaLabels
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		allowed := len(r.config.AllowedMetaKeys) == 0 || slices.Contains(r.config.AllowedMetaKeys, key)
		if name := prometheusName(key); allowed && name != "host" && len(l) < most {
			l = l.with(name, meta[key])
		}
	}
	return l
}

// addTaskCounters reports each counter also while it is zero, so that its first step shows as an increase.
func (r *Reading) addTaskCounters(task lifecycle.Task, l labels, restored bool) {
	var started, restarted, killed, completed, failed []time.Time
	for _, event := range task.Events {
		switch at := time.Unix(0, event.Time); {
		case event.Type == api.TaskStarted:
			started = append(started, at)
		case event.Type == api.TaskRestarting:
			restarted = append(restarted, at)
		case event.Exit.OOMKilled:
			killed = append(killed, at)
		}
	}
	if task.Phase == lifecycle.Dead && task.Failed {
		failed = append(failed, task.FinishedAt)
	} else if task.Phase == lifecycle.Dead {
		completed = append(completed, task.FinishedAt)
	}
	from, to := r.interval()
	add := func(name string, total uint64, latest []time.Time) {
		s := series{name: "client.allocs." + name, kind: counter, value: float64(total), labels: l, inherited: restored}
		for _, at := range latest {
			if !at.Before(from) && at.Before(to) {
				s.recent.add(1)
			}
		}
		r.add(s)
	}
	add("running", task.Starts, started)
	add("restart", task.Restarts, restarted)
	add("oom_killed", task.OOMKills, killed)
	add("complete", uint64(len(completed)), completed)
	add("failed", uint64(len(failed)), failed)
}

func (r *Reading) addTaskUsage(used usage.TaskReading, given model.TaskResources, l labels, restored bool) {
	cpu, memory := used.ResourceUsage.CpuStats, used.ResourceUsage.MemoryStats
	addGauge(r, "client.allocs.cpu.allocated", given.CPU, l)
	addGauge(r, "client.allocs.cpu.user", cpu.UserMode, l)
	addGauge(r, "client.allocs.cpu.system", cpu.SystemMode, l)
	addGauge(r, "client.allocs.cpu.total_percent", cpu.Percent, l)
	addGauge(r, "client.allocs.cpu.throttled_periods", cpu.ThrottledPeriods, l)
	addGauge(r, "client.allocs.cpu.throttled_time", cpu.ThrottledTime, l)
	r.addTicks("client.allocs.cpu", cpu.TotalTicks, used.TicksSpent, l, restored)

	addGauge(r, "client.allocs.memory.allocated", given.MemoryMB*megabyte, l)
	if given.MemoryMaxMB > 0 {
		addGauge(r, "client.allocs.memory.max_allocated", given.MemoryMaxMB*megabyte, l)
	}
	for _, figure := range []struct {
		measured, name string
		bytes          uint64
	}{
		{"RSS", "rss", memory.RSS}, {"Cache", "cache", memory.Cache}, {"Swap", "swap", memory.Swap},
		{"Usage", "usage", memory.Usage}, {"Max Usage", "max_usage", memory.MaxUsage},
	} {
		if slices.Contains(memory.Measured, figure.measured) {
			addGauge(r, "client.allocs.memory."+figure.name, figure.bytes, l)
		}
	}
}
