package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"
)

// compiledJob is a job's Spec in plain values. Logic reads these through the
// methods of Job, so that only this file follows the pointers of api.Job.
type compiledJob struct {
	// source is the Spec that the values come from.
	source *api.Job

	jobType       string
	priority      int
	nodePool      string
	datacenters   []string
	parentID      string
	periodic      *Periodic
	parameters    *api.ParameterizedJobConfig
	dispatchToken string

	rules  placementRules
	groups []*Group
	// groupByName is nil for a job with one group, which most are.
	groupByName map[string]*Group
}

// compiled derives the values on first use, so a Job has them however it was
// made: by a literal, by decoding, or by giving a clone another Spec.
func (j *Job) compiled() *compiledJob {
	known := j.cache.Load()
	if known != nil && known.source == j.Spec {
		return known
	}
	// If two readers race, both go on with the winner's result.
	j.cache.CompareAndSwap(known, compile(j.Spec))
	return j.cache.Load()
}

// compile reads a nil pointer as a zero value, and so accepts any spec.
func compile(source *api.Job) *compiledJob {
	spec := deref(source)
	job := &compiledJob{
		source:        source,
		jobType:       deref(spec.Type),
		priority:      deref(spec.Priority),
		nodePool:      deref(spec.NodePool),
		datacenters:   spec.Datacenters,
		parentID:      deref(spec.ParentID),
		dispatchToken: deref(spec.DispatchIdempotencyToken),
	}
	if p := spec.Periodic; p != nil {
		job.periodic = &Periodic{
			Enabled:         deref(p.Enabled),
			Crons:           append([]string{deref(p.Spec)}, p.Specs...),
			TimeZone:        deref(p.TimeZone),
			ProhibitOverlap: deref(p.ProhibitOverlap),
		}
		job.periodic.Crons = slices.DeleteFunc(job.periodic.Crons, func(cron string) bool { return cron == "" })
	}
	if !spec.Dispatched {
		job.parameters = spec.ParameterizedJob
	}
	job.rules.add(spec.Constraints, spec.Affinities, spec.Spreads)
	for i := range job.rules.constraints {
		job.rules.constraints[i].OfJob = true
	}
	for _, group := range spec.TaskGroups {
		job.groups = append(job.groups, compileGroup(deref(group), &job.rules))
	}
	if len(job.groups) > 1 {
		job.groupByName = make(map[string]*Group, len(job.groups))
		for _, group := range slices.Backward(job.groups) {
			job.groupByName[group.Name] = group
		}
	}
	return job
}

func compileGroup(spec api.TaskGroup, jobRules *placementRules) *Group {
	disk := deref(spec.EphemeralDisk)
	g := &Group{
		Name:          deref(spec.Name),
		Count:         deref(spec.Count),
		Update:        compileUpdate(spec.Update),
		Migrate:       compileMigrate(spec.Migrate),
		Reschedule:    compileReschedule(deref(spec.ReschedulePolicy)),
		Disconnect:    compileDisconnect(deref(spec.Disconnect)),
		ShutdownDelay: deref(spec.ShutdownDelay),
		Demand:        Demand{Amounts: Amounts{AllocSlots: 1, DiskMB: int64(deref(disk.SizeMB))}},
		KeepsDisk:     deref(disk.Sticky) || deref(disk.Migrate),
		NetworkMode:   NetworkMode(&spec),
		HasServices:   len(spec.Services) > 0,
		jobRules:      jobRules,
	}
	g.ownRules.add(spec.Constraints, spec.Affinities, spec.Spreads)
	g.Demand.addPorts(spec.Networks, "")
	for _, task := range spec.Tasks {
		g.addTask(deref(task))
	}
	slices.SortStableFunc(g.Demand.Ports, staticFirst)
	g.Demand.Phases = demandByPhase(g.Tasks)
	g.addVolumes(spec.Volumes)
	return g
}

func compileUpdate(spec *api.UpdateStrategy) UpdatePolicy {
	if spec == nil {
		return UpdatePolicy{}
	}
	return UpdatePolicy{
		Defined:          true,
		MaxParallel:      deref(spec.MaxParallel),
		Canary:           deref(spec.Canary),
		AutoRevert:       deref(spec.AutoRevert),
		AutoPromote:      deref(spec.AutoPromote),
		ProgressDeadline: deref(spec.ProgressDeadline),
		Health:           HealthPolicy{deref(spec.HealthCheck), deref(spec.MinHealthyTime), deref(spec.HealthyDeadline)},
	}
}

func compileMigrate(spec *api.MigrateStrategy) MigratePolicy {
	if spec == nil {
		return MigratePolicy{}
	}
	return MigratePolicy{
		Defined:     true,
		MaxParallel: deref(spec.MaxParallel),
		Health:      HealthPolicy{deref(spec.HealthCheck), deref(spec.MinHealthyTime), deref(spec.HealthyDeadline)},
	}
}

func compileReschedule(spec api.ReschedulePolicy) ReschedulePolicy {
	return ReschedulePolicy{
		Attempts:      deref(spec.Attempts),
		Unlimited:     deref(spec.Unlimited),
		Interval:      deref(spec.Interval),
		Delay:         deref(spec.Delay),
		MaxDelay:      deref(spec.MaxDelay),
		DelayFunction: deref(spec.DelayFunction),
	}
}

func compileDisconnect(spec api.DisconnectStrategy) DisconnectPolicy {
	return DisconnectPolicy{
		LostAfter:         deref(spec.LostAfter),
		StopOnClientAfter: deref(spec.StopOnClientAfter),
		Replace:           spec.Replace == nil || *spec.Replace,
		Reconcile:         cmp.Or(deref(spec.Reconcile), api.ReconcileOptionBestScore),
	}
}

func (g *Group) addTask(spec api.Task) {
	lifecycle, restart, resources := deref(spec.Lifecycle), deref(spec.RestartPolicy), deref(spec.Resources)
	task := &Task{
		Name:          spec.Name,
		Driver:        spec.Driver,
		Hook:          lifecycle.Hook,
		Leader:        spec.Leader,
		Restart:       RestartPolicy{deref(restart.Attempts), deref(restart.Interval), deref(restart.Delay), deref(restart.Mode)},
		ShutdownDelay: spec.ShutdownDelay,
		KillTimeout:   deref(spec.KillTimeout),
		KillSignal:    spec.KillSignal,
		CPU:           deref(resources.CPU),
		Cores:         deref(resources.Cores),
		MemoryMB:      deref(resources.MemoryMB) + deref(resources.SecretsMB),
		MemoryMaxMB:   deref(resources.MemoryMaxMB),
		CSIPlugin:     spec.CSIPluginConfig,
	}
	task.Sidecar = lifecycle.Sidecar && !task.IsMain() && !task.IsPoststop()

	g.Tasks = append(g.Tasks, task)
	g.HasServices = g.HasServices || len(spec.Services) > 0
	g.ownRules.add(spec.Constraints, spec.Affinities, nil)
	g.Demand.addTask(task)
	g.Demand.addPorts(resources.Networks, task.Name)
}

func (g *Group) addVolumes(volumes map[string]*api.VolumeRequest) {
	if len(volumes) == 0 {
		return
	}
	g.Volumes = volumes
	for _, label := range slices.Sorted(maps.Keys(volumes)) {
		request := deref(volumes[label])
		switch request.Type {
		case api.CSIVolumeTypeCSI:
			g.CSIVolumes = append(g.CSIVolumes, label)
		case api.CSIVolumeTypeHost:
			g.HostVolumes = append(g.HostVolumes, volumes[label])
		}
		g.HasPerAllocVolume = g.HasPerAllocVolume || request.PerAlloc
	}
}

func (d *Demand) addTask(task *Task) {
	// The cap keeps a sum of absurd requests from wrapping round into a small one.
	capped := func(amount int) int64 { return min(int64(amount), 1<<48) }
	d.Amounts[MemoryMB] += capped(task.MemoryMB)
	if task.Cores > 0 {
		d.Cores += int(capped(task.Cores))
	} else {
		d.Amounts[CPUMHz] += capped(task.CPU)
	}
}

func demandByPhase(tasks []*Task) []Demand {
	if !slices.ContainsFunc(tasks, func(task *Task) bool {
		_, last := task.Phases()
		return last != PhaseMain
	}) {
		return nil
	}
	phases := make([]Demand, Phases)
	for _, task := range tasks {
		for phase, last := task.Phases(); phase <= last; phase++ {
			phases[phase].addTask(task)
		}
	}
	return phases
}

func (d *Demand) addPorts(networks []*api.NetworkResource, task string) {
	for _, network := range networks {
		for _, p := range deref(network).ReservedPorts {
			d.Ports = append(d.Ports, Port{Label: p.Label, Value: p.Value, To: p.To, HostNetwork: p.HostNetwork, Task: task, Static: true, Shared: p.IgnoreCollision})
		}
		for _, p := range deref(network).DynamicPorts {
			d.Ports = append(d.Ports, Port{Label: p.Label, To: p.To, HostNetwork: p.HostNetwork, Task: task})
		}
	}
}

func staticFirst(a, b Port) int {
	switch {
	case a.Static == b.Static:
		return 0
	case a.Static:
		return -1
	}
	return 1
}

func (r *placementRules) add(constraints []*api.Constraint, affinities []*api.Affinity, spreads []*api.Spread) {
	for _, constraint := range constraints {
		r.constraints = append(r.constraints, Constraint{Constraint: deref(constraint)})
	}
	for _, affinity := range affinities {
		a := deref(affinity)
		r.affinities = append(r.affinities, Affinity{api.Constraint{LTarget: a.LTarget, Operand: a.Operand, RTarget: a.RTarget}, int(deref(a.Weight))})
	}
	for _, spread := range spreads {
		s := deref(spread)
		compiled := Spread{Attribute: s.Attribute, Weight: int(deref(s.Weight))}
		for _, target := range s.SpreadTarget {
			compiled.Targets = append(compiled.Targets, deref(target))
		}
		r.spreads = append(r.spreads, compiled)
	}
}

func deref[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
