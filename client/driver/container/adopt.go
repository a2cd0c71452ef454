package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/output"
	"github.com/drover/drover/client/driver/container/internal/process"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/jobspec/driverconfig"
)

var errAdopting = errors.New("the container's output has yet to be taken over from upstream")

// Relay copies what an adopted container's monitor writes to the FIFOs in its log directory, also while no agent runs.
type Relay interface {
	// Relay takes the FIFOs over from the helpers. It can be repeated.
	Relay(ctx context.Context, id driver.TaskID, logs driver.Logs, monitor int, helpers handover.Helpers) error
	// Destroy copies what is left in them, and succeeds if there is no such relay.
	Destroy(ctx context.Context, id driver.TaskID) error
}

// Adopt implements driver.Adopter. The plugin's guards are not asked: they judge the task's next start.
func (d *Driver) Adopt(ctx context.Context, task *driver.Task, start *handover.Start) (driver.Status, error) {
	t, err := d.lockTask(ctx, task.ID)
	if err != nil {
		return driver.Status{}, err
	}
	defer t.changing.unlock()
	a := adoption{d, t, task, start}
	if !t.record().Launched {
		if err := a.record(ctx); err != nil {
			return driver.Status{}, err
		}
	}
	if t.record().Adopting {
		if err := a.takeOverOutput(ctx); err != nil {
			return driver.Status{}, fmt.Errorf("taking over the container's output: %w", err)
		}
		if err := t.update(func(r *record) { r.Adopting = false }); err != nil {
			return driver.Status{}, err
		}
	}
	if err := start.Helpers.End(ctx); err != nil {
		return driver.Status{}, err
	}
	status, err := d.inspect(ctx, t)
	if status.State == driver.Running {
		corePool{d}.catchUp(ctx, t)
	}
	return status, err
}

// adoption takes over one container that upstream started.
type adoption struct {
	*Driver
	t     *task
	task  *driver.Task
	start *handover.Start
}

// record saves what prepare, launch and the first inspection would have.
func (a adoption) record(ctx context.Context) error {
	if a.start.ContainerID == "" {
		return errors.New("upstream's record of the task names no container")
	}
	config, err := a.dialect.decode(a.task.Config)
	if err != nil {
		a.config.Logger.Warn("an adopted task will not start again", "task", a.task.ID, "error", err)
		config = new(driverconfig.Container)
	}
	e, err := a.engineAt(config.Socket)
	if err != nil {
		return err
	}
	rec := record{
		Task: a.task.ID.Task, Socket: config.Socket, Name: a.tasks.nameFor(a.t, a.task.ID), Image: config.Image, Container: a.start.ContainerID,
		Logs: a.task.Logs, AdvertisesIPv6: config.AdvertiseIPv6, Launched: true, Adopted: true, Adopting: true,
	}
	rec.Logs.Disabled = rec.Logs.Disabled || a.plugin.DisableLogCollection
	found, err := e.Inspect(ctx, rec.Container)
	switch {
	case errdefs.IsNotFound(err):
		rec.StartedAt, rec.Logs.Disabled = cmp.Or(a.start.StartedAt, time.Now().UTC()), true
	case err != nil:
		return e.Simplify(err)
	default:
		rec.Container = found.ID
		a.describe(&rec, found, config)
		a.noteImage(ctx, e, found, config)
	}
	if err := a.tasks.claim(rec.Container, a.task.ID); err != nil {
		return err
	}
	return a.t.update(func(r *record) { *r = rec })
}

func (a adoption) describe(rec *record, found *container.InspectResponse, config *driverconfig.Container) {
	host := cmp.Or(found.HostConfig, new(container.HostConfig))
	rec.noteStart(found, a.dialect)
	rec.ImageID, rec.TTY, rec.PublishesPorts = found.Image, found.Config.Tty, len(host.PortBindings) > 0

	mode := container.NetworkMode(config.NetworkMode)
	rec.Address.Advertise = a.Name() == driverconfig.DockerName && mode != "" && mode.IsUserDefined()
	for label, port := range config.PortMap {
		if rec.Address.Ports == nil {
			rec.Address.Ports = map[string]int{}
		}
		rec.Address.Ports[label] = int(port)
	}

	rec.Cores = &coreRecord{Fixed: len(a.task.Cores) > 0, Wanted: config.CPUSet, Given: host.CpusetCpus}
	// Upstream narrows a container's cgroup without telling the engine.
	if cores := process.CountCores(rec.PID); !rec.Cores.Fixed && cores > 0 && cores < runtime.NumCPU() {
		rec.Cores.Given = unknownCores
	}

	// Upstream has podman write its log straight to a FIFO, or to /dev/null.
	if found.LogPath == os.DevNull || filepath.Base(found.LogPath) == handover.FIFOName(rec.Task, "stdout") {
		rec.Logs.Disabled, rec.LogFile = true, ""
		if found.LogPath != os.DevNull && isLive(found.State) {
			// A rootless container may have no cgroup, and so no PID in its record.
			if rec.Relayed = process.PipesOf(found.State.Pid, found.ID).MonitorPID(); rec.Relayed == 0 {
				a.config.Logger.Warn("cannot find the monitor of an adopted container, so any further output is lost", "container", rec.Name)
			}
		}
	}
	rec.Logs.Disabled = rec.Logs.Disabled || host.LogConfig.Type == "none"
}

// noteImage has an image removed after its last use, if it can be fetched again. Nothing tells who fetched it.
func (a adoption) noteImage(ctx context.Context, e *engine.Engine, found *container.InspectResponse, config *driverconfig.Container) {
	image, err := e.ImageInspect(ctx, found.Image)
	if err == nil && config.Image != "" && (len(image.RepoDigests) > 0 || config.Archive != "") {
		a.images.noteFetched(image.ID, config.Image)
	}
}

func (a adoption) takeOverOutput(ctx context.Context) error {
	rec, helpers := a.t.record(), a.start.Helpers
	if rec.Relayed != 0 {
		return a.config.Relay.Relay(ctx, a.task.ID, a.task.Logs, rec.Relayed, helpers)
	} else if rec.Logs.Disabled {
		return helpers.StopLogging(ctx)
	}
	e, err := a.engineAt(rec.Socket)
	if err != nil {
		return err
	}
	// While the engine is away, the helpers are better left at work.
	if _, err := e.Inspect(ctx, rec.Container); err != nil && !errdefs.IsNotFound(err) {
		return e.Simplify(err)
	}
	copier := newCopier(a.dialect, e, a.t, rec)
	defer copier.Close()
	return copier.TakeOver(ctx, output.Predecessor{Stop: helpers.StopLogging, AddsLineBreaks: a.Name() == driverconfig.PodmanName}, func(err error) {
		a.config.Logger.Warn("cannot tell exactly where upstream's copy of a container's output ends", "container", rec.Name, "error", err)
	})
}

// endRelay returns when all that a container's monitor has written is in the log files.
func (t *task) endRelay(ctx context.Context, relay Relay) error {
	rec := t.record()
	if rec.Relayed == 0 {
		return nil
	}
	if id, found := idOf(t.key, rec); found {
		return relay.Destroy(ctx, id)
	}
	return nil
}

// isLeftByUpstream knows a task's container by its shared directory, since podman's have no label. A holder has none.
func isLeftByUpstream(found *container.InspectResponse, allocID, sharedDir string) bool {
	if found.Config.Labels[markLabel] != "" {
		return false
	} else if sharedDir == "" {
		return found.Config.Labels[labelPrefix+"alloc_id"] == allocID
	}
	return slices.ContainsFunc(found.Mounts, func(m container.MountPoint) bool { return m.Destination == "/alloc" && m.Source == sharedDir })
}
