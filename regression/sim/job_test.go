package sim

import (
	"fmt"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const (
	// Only the first group is scaled, and has ports, volumes and flaws.
	groupName   = "g"
	secondGroup = "h"

	mainTask     = "main"
	prestartTask = "before"
	sidecarTask  = "beside"
	poststopTask = "after"

	pluginID   = "disks"
	volumePath = "/data"
	// maxCount fits a job with a static port on the machines.
	maxCount = 3

	// A large machine has room for a large task beside two heavy ones, but not for three large ones.
	// A small machine has room for neither kind.
	largeMachineMB, smallMachineMB = 100_000, 20_000
	largeTaskMB, heavyTaskMB       = 35_000, 25_000
	taskMB                         = 100

	// Tasks tell the fakes of themselves by these variables.
	envRelease = "RELEASE"
	envFlaw    = "FLAW"
)

// flaw is what is wrong with a release. The checks of a flawed task never pass.
type flaw string

const (
	crashes    flaw = "crashes"
	neverReady flaw = "never ready"
)

// volumeUse is how a job uses its own volumes.
type volumeUse string

const (
	singleVolume   volumeUse = "single"
	volumePerAlloc volumeUse = "per-alloc"
	sharedVolume   volumeUse = "shared"
)

// job is what varies between jobs. Unless it is heavy, it fits while all nodes are open.
type job struct {
	Name, Type     string
	Count, Release int
	Stopped        bool
	// Flaw and Heavy are those of this release. A heavy one is good, but does not fit a small machine.
	Flaw  flaw
	Heavy bool

	// Port is static if positive, and dynamic if negative.
	Port            int
	Cores, Distinct bool
	// Large gives its prestart, main and poststop tasks so much memory that they fit only in turn.
	Large bool
	// Storage names the volumes, which stay when the job is renamed.
	Storage string
	Volume  volumeUse
	Plugin  api.CSIPluginType

	Parallel, Canary            int
	Manual, AutoRevert, Checks  bool
	TwoGroups, Stubborn         bool
	Prestart, Sidecar, Poststop bool
	Sticky, Migrate             bool
	// Tries is how many allocations an instance gets, with no restarts. Zero is no limit.
	Tries                int
	ShutdownDelay        time.Duration
	LostAfter, StopAfter time.Duration
	// SlowPoststop has the poststop task take a minute.
	SlowPoststop bool
}

func (j job) key() model.JobKey { return model.JobKey{Namespace: api.DefaultNamespace, ID: j.Name} }

func (j job) mostAllocs() int {
	if j.Type == api.JobTypeSystem || j.Volume == singleVolume || j.Large {
		return 1
	}
	return maxCount
}

// counts gives the count of each group.
func (j job) counts() map[string]int {
	counts := map[string]int{groupName: j.Count}
	if j.TwoGroups {
		counts[secondGroup] = min(2, j.mostAllocs())
	}
	return counts
}

// needsEveryNode reports whether one closed node can leave it without room.
func (j job) needsEveryNode() bool {
	return j.Type != api.JobTypeSystem && (j.Port > 0 || j.Distinct || j.Large)
}

func (j job) usesCSI() bool { return j.Volume != "" || j.Plugin != "" }

func (j job) accessMode() api.CSIVolumeAccessMode {
	if j.Volume == sharedVolume {
		return api.CSIVolumeAccessModeMultiNodeMultiWriter
	}
	return api.CSIVolumeAccessModeSingleNodeWriter
}

func (j job) volumes() (all []*api.CSIVolume) {
	var names []string
	switch j.Volume {
	case singleVolume, sharedVolume:
		names = []string{j.Storage}
	case volumePerAlloc:
		for index := range maxCount {
			names = append(names, fmt.Sprintf("%s[%d]", j.Storage, index))
		}
	}
	for _, name := range names {
		all = append(all, &api.CSIVolume{
			ID: name, Name: name, Namespace: api.DefaultNamespace, PluginID: pluginID,
			RequestedCapabilities: []*api.CSIVolumeCapability{{AccessMode: j.accessMode(), AttachmentMode: api.CSIVolumeAttachmentModeFilesystem}},
		})
	}
	return all
}

func (j job) spec() *api.Job {
	spec := &api.Job{ID: &j.Name, Type: &j.Type, TaskGroups: []*api.TaskGroup{j.group(groupName)}}
	if j.TwoGroups {
		plain := j
		plain.Count, plain.Port, plain.Cores, plain.Volume = j.counts()[secondGroup], 0, false, ""
		plain.Flaw, plain.Heavy, plain.Large = "", false, false
		spec.TaskGroups = append(spec.TaskGroups, plain.group(secondGroup))
	}
	return spec
}

func (j job) group(name string) *api.TaskGroup {
	group := &api.TaskGroup{
		Name: &name, Count: &j.Count, Tasks: j.tasks(), ShutdownDelay: &j.ShutdownDelay,
		EphemeralDisk: &api.EphemeralDisk{Sticky: &j.Sticky, Migrate: &j.Migrate},
	}
	j.setRetries(group)
	j.setPace(group)
	if j.Checks {
		group.Services = []*api.Service{{Name: "web", Provider: "nomad"}}
	}
	if j.Distinct {
		group.Constraints = []*api.Constraint{{Operand: api.ConstraintDistinctHosts, RTarget: "true"}}
	}
	if j.Port > 0 {
		group.Networks = []*api.NetworkResource{{ReservedPorts: []api.Port{{Label: "p", Value: j.Port}}}}
	} else if j.Port < 0 {
		group.Networks = []*api.NetworkResource{{DynamicPorts: []api.Port{{Label: "p"}}}}
	}
	if j.Volume != "" {
		group.Volumes = map[string]*api.VolumeRequest{"data": {
			Name: "data", Type: api.CSIVolumeTypeCSI, Source: j.Storage, PerAlloc: j.Volume == volumePerAlloc,
			AccessMode: string(j.accessMode()), AttachmentMode: string(api.CSIVolumeAttachmentModeFilesystem),
		}}
	}
	if j.LostAfter > 0 {
		group.Disconnect = &api.DisconnectStrategy{LostAfter: &j.LostAfter}
	} else if j.StopAfter > 0 {
		group.Disconnect = &api.DisconnectStrategy{StopOnClientAfter: &j.StopAfter}
	}
	return group
}

func (j job) setRetries(group *api.TaskGroup) {
	restart := &api.RestartPolicy{Attempts: new(1), Interval: new(20 * sec), Delay: new(sec), Mode: new(api.RestartPolicyModeFail)}
	reschedule := &api.ReschedulePolicy{Delay: new(5 * sec), DelayFunction: new("constant"), Unlimited: new(true), Attempts: new(0), Interval: new(0 * sec)}
	if j.Type == api.JobTypeSystem {
		// Nothing replaces its allocations if they fail.
		restart.Mode, reschedule = new(api.RestartPolicyModeDelay), nil
	} else if j.Tries > 0 {
		restart.Attempts = new(0)
		reschedule.Unlimited, reschedule.Attempts, reschedule.Interval = new(false), new(j.Tries-1), new(24*time.Hour)
	}
	group.RestartPolicy, group.ReschedulePolicy = restart, reschedule
}

func (j job) setPace(group *api.TaskGroup) {
	// Short deadlines keep a history cheap, but mounts need time.
	healthyBy, progressBy := 20*sec, 40*sec
	if j.usesCSI() {
		healthyBy, progressBy = 45*sec, time.Minute
	}
	if j.Type != api.JobTypeBatch {
		group.Update = &api.UpdateStrategy{
			MaxParallel: &j.Parallel, Canary: &j.Canary, AutoPromote: new(j.Canary > 0 && !j.Manual), AutoRevert: &j.AutoRevert,
			MinHealthyTime: new(2 * sec), HealthyDeadline: &healthyBy, ProgressDeadline: &progressBy, Stagger: new(sec),
		}
	}
	if j.Type == api.JobTypeService {
		group.Migrate = &api.MigrateStrategy{MaxParallel: new(migrateParallel), MinHealthyTime: new(2 * sec), HealthyDeadline: &healthyBy}
	}
}

func (j job) tasks() []*api.Task {
	main := j.task(mainTask, map[string]any{"ignore_signals": j.Stubborn})
	if j.Flaw == crashes {
		main.Config["run_for"], main.Config["exit_code"] = "1s", 1.0
	} else if j.Type == api.JobTypeBatch {
		main.Config["run_for"] = "15s"
	}
	if j.Heavy {
		main.Resources.MemoryMB = new(heavyTaskMB)
	}
	if j.Cores {
		main.Resources.Cores = new(1)
	}
	if j.Volume != "" {
		main.VolumeMounts = []*api.VolumeMount{{Volume: new("data"), Destination: new(volumePath)}}
	}
	if j.Plugin != "" {
		main.CSIPluginConfig = &api.TaskCSIPluginConfig{ID: pluginID, Type: j.Plugin, MountDir: "/csi"}
	}
	tasks := []*api.Task{main}
	add := func(name string, config map[string]any, lifecycle api.TaskLifecycle) {
		task := j.task(name, config)
		task.Lifecycle, tasks = &lifecycle, append(tasks, task)
	}
	if j.Prestart {
		add(prestartTask, map[string]any{"run_for": "1s"}, api.TaskLifecycle{Hook: api.TaskLifecycleHookPrestart})
	}
	if j.Sidecar {
		add(sidecarTask, map[string]any{"ignore_signals": false}, api.TaskLifecycle{Hook: api.TaskLifecycleHookPrestart, Sidecar: true})
	}
	if j.Poststop {
		runFor := "2s"
		if j.SlowPoststop {
			runFor = "1m"
		}
		add(poststopTask, map[string]any{"run_for": runFor}, api.TaskLifecycle{Hook: api.TaskLifecycleHookPoststop})
	}
	return tasks
}

func (j job) task(name string, config map[string]any) *api.Task {
	task := &api.Task{
		Name: name, Driver: driverName, Config: config, KillTimeout: new(5 * sec), Resources: &api.Resources{MemoryMB: new(taskMB)},
		Env: map[string]string{envRelease: fmt.Sprint(j.Release), envFlaw: string(j.Flaw)},
	}
	if j.Large && name != sidecarTask {
		task.Resources.MemoryMB = new(largeTaskMB)
	}
	return task
}

// releaseOf reads a stored version's release and flaw.
func releaseOf(stored *model.Job) (release int, bad flaw) {
	env := stored.Spec.TaskGroups[0].Tasks[0].Env
	release, _ = strconv.Atoi(env[envRelease])
	return release, flaw(env[envFlaw])
}

func drawPlugins(d dice) []*job {
	onEveryNode := &job{Name: "plugin", Type: api.JobTypeSystem, Count: 1, Parallel: pick(d, 0, 1), LostAfter: pick(d, 0, 90*sec), Plugin: api.CSIPluginTypeMonolith}
	switch d.below(4) {
	case 0:
		return nil
	case 1:
		return []*job{onEveryNode}
	}
	onEveryNode.Plugin = api.CSIPluginTypeNode
	return []*job{onEveryNode, {Name: "controller", Type: api.JobTypeService, Count: pick(d, 1, 2), Parallel: 1, Plugin: api.CSIPluginTypeController}}
}

func drawJob(d dice, nth int, withVolumes bool) *job {
	j := &job{
		Type:     pick(d, api.JobTypeService, api.JobTypeService, api.JobTypeService, api.JobTypeBatch, api.JobTypeSystem),
		Port:     pick(d, 0, -1, -1, 80+nth, 80+nth),
		Parallel: pick(d, 0, 1, 1, 1, 2), Stubborn: d.oneIn(2), ShutdownDelay: pick(d, 0, 0, 2*sec), LostAfter: pick(d, 0, 0, 0, 20*sec, 90*sec),
		Prestart: d.oneIn(5), Sidecar: d.oneIn(6), Poststop: d.oneIn(5), TwoGroups: d.oneIn(5), AutoRevert: d.oneIn(2),
	}
	j.Name, j.Storage = fmt.Sprint(j.Type, nth), fmt.Sprint("disk", nth)
	j.Checks = j.Type != api.JobTypeBatch && !d.oneIn(4)
	if j.Type != api.JobTypeSystem {
		j.Cores, j.StopAfter, j.Tries = d.oneIn(3), pick(d, 0, 0, 0, 10*sec), pick(d, 0, 0, 0, 1, 1, 2)
		if withVolumes {
			j.Volume = pick(d, "", singleVolume, singleVolume, volumePerAlloc, sharedVolume)
		}
		if j.Large = nth == 0 && d.oneIn(12); j.Large {
			j.Prestart, j.Poststop = true, true
		}
	}
	switch {
	case j.Parallel == 0:
	case j.Type == api.JobTypeSystem:
		// This is a share of the nodes.
		j.Canary = pick(d, 0, 0, 30)
	case j.Type == api.JobTypeService && j.Port <= 0 && !j.Large:
		// A canary on a volume that has no room for it is for the servers to refuse.
		j.Canary = pick(d, 0, 1)
	}
	j.Manual = j.Canary > 0 && d.oneIn(2)
	if j.Type == api.JobTypeService && j.Canary == 0 {
		j.Distinct, j.Sticky = d.oneIn(3), d.oneIn(2)
		j.Migrate = j.Sticky && d.oneIn(2)
	}
	j.Count = min(pick(d, 1, 2, 3, 3), j.mostAllocs())
	return j
}
