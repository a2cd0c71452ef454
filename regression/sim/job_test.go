package sim

import (
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const (
	groupName  = "g"
	mainTask   = "main"
	pluginID   = "disks"
	volumePath = "/data"
	// maxCount fits a job with a static port on the machines.
	maxCount = 3

	// Tasks tell the fakes of themselves by these variables.
	envRelease     = "RELEASE"
	envCopies      = "COPIES"
	copiesPerNode  = "one per node"
	copiesAnywhere = "canaries"
)

// volumeUse is how a job uses its own volumes.
type volumeUse string

const (
	singleVolume   volumeUse = "single"
	volumePerAlloc volumeUse = "per-alloc"
	sharedVolume   volumeUse = "shared"
)

// job is what varies between jobs. They always fit, so one that does not run is a fault.
type job struct {
	Name, Type     string
	Count, Release int
	Stopped        bool

	// Port is static if positive, and dynamic if negative.
	Port  int
	Cores bool
	// Storage names the volumes, which stay when the job is renamed.
	Storage string
	Volume  volumeUse
	Plugin  api.CSIPluginType

	Parallel, Canary     int
	Stubborn, Poststop   bool
	ShutdownDelay        time.Duration
	LostAfter, StopAfter time.Duration
}

func (j job) key() model.JobKey { return model.JobKey{Namespace: api.DefaultNamespace, ID: j.Name} }

func (j job) mostAllocs() int {
	if j.Type == api.JobTypeSystem || j.Volume == singleVolume {
		return 1
	}
	return maxCount
}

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
	group := &api.TaskGroup{
		Name: new(groupName), Count: &j.Count, Tasks: []*api.Task{j.task()}, ShutdownDelay: &j.ShutdownDelay,
		RestartPolicy: &api.RestartPolicy{Attempts: new(1), Interval: new(20 * sec), Delay: new(sec), Mode: new(api.RestartPolicyModeFail)},
	}
	if j.Type == api.JobTypeSystem {
		// Nothing replaces its allocations if they fail.
		group.RestartPolicy.Mode = new(api.RestartPolicyModeDelay)
	} else {
		group.ReschedulePolicy = &api.ReschedulePolicy{Delay: new(5 * sec), DelayFunction: new("constant"), Unlimited: new(true), Attempts: new(0), Interval: new(0 * sec)}
	}
	if j.Type != api.JobTypeBatch {
		group.Update = &api.UpdateStrategy{
			MaxParallel: &j.Parallel, Canary: &j.Canary, AutoPromote: new(j.Canary > 0),
			MinHealthyTime: new(2 * sec), HealthyDeadline: new(45 * sec), ProgressDeadline: new(time.Minute),
		}
	}
	if j.Poststop {
		group.Tasks = append(group.Tasks, &api.Task{
			Name: "after", Driver: driverName, Config: map[string]any{"run_for": "2s"}, Env: group.Tasks[0].Env,
			Lifecycle: &api.TaskLifecycle{Hook: api.TaskLifecycleHookPoststop},
		})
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
	return &api.Job{ID: &j.Name, Type: &j.Type, TaskGroups: []*api.TaskGroup{group}}
}

func (j job) task() *api.Task {
	task := &api.Task{
		Name: mainTask, Driver: driverName, Config: map[string]any{"ignore_signals": j.Stubborn}, KillTimeout: new(5 * sec),
		Env: map[string]string{envRelease: fmt.Sprint(j.Release)}, Resources: &api.Resources{MemoryMB: new(100)},
	}
	switch {
	case j.Type == api.JobTypeBatch:
		task.Config["run_for"] = "15s"
	case j.Canary > 0:
		task.Env[envCopies] = copiesAnywhere
	case j.Type == api.JobTypeSystem:
		task.Env[envCopies] = copiesPerNode
	}
	if j.Cores {
		task.Resources.Cores = new(1)
	}
	if j.Volume != "" {
		task.VolumeMounts = []*api.VolumeMount{{Volume: new("data"), Destination: new(volumePath)}}
	}
	if j.Plugin != "" {
		task.CSIPluginConfig = &api.TaskCSIPluginConfig{ID: pluginID, Type: j.Plugin, MountDir: "/csi"}
	}
	return task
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
		Port:     pick(d, 0, -1, 80+nth, 80+nth),
		Parallel: pick(d, 0, 1, 1, 2), Stubborn: d.oneIn(2), Poststop: d.oneIn(5), ShutdownDelay: pick(d, 0, 0, 2*sec),
		LostAfter: pick(d, 0, 0, 0, 20*sec, 90*sec),
	}
	j.Name, j.Storage = fmt.Sprint(j.Type, nth), fmt.Sprint("disk", nth)
	if j.Type != api.JobTypeSystem {
		j.Cores, j.StopAfter = d.oneIn(3), pick(d, 0, 0, 0, 10*sec)
		if withVolumes {
			j.Volume = pick(d, "", singleVolume, singleVolume, volumePerAlloc, sharedVolume)
		}
	}
	// A canary on a volume that has no room for it is for the servers to refuse.
	if j.Type == api.JobTypeService && j.Parallel > 0 && j.Port <= 0 {
		j.Canary = pick(d, 0, 1)
	}
	j.Count = 1 + d.below(j.mostAllocs())
	return j
}
