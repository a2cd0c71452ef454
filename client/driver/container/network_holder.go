package container

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/process"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/jobspec/driverconfig"
)

const (
	// PauseMode is the argument on which the agent's binary must call Pause.
	PauseMode = "hold-network"
	// emptyImage has no files. A holder runs the agent's binary in it.
	emptyImage = "localhost/drover-network-holder:empty"
)

// Pause is the main function of a container that holds a network namespace. It returns an exit code.
func Pause() int {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
	<-stop
	return 0
}

// CreateNetwork implements driver.NetworkOwner.
func (d *Docker) CreateNetwork(ctx context.Context, allocID, hostname string) (*driver.Network, error) {
	ctx, cancel := context.WithTimeout(ctx, createTimeout+d.plugin.InfraPullTimeout)
	defer cancel()
	t, err := d.lockTask(ctx, driver.TaskID{AllocID: allocID})
	if err != nil {
		return nil, err
	}
	defer t.changing.unlock()
	e := d.engines[plugin.DefaultSocket]
	network, err := d.heldNetwork(ctx, t, e, hostname)
	if network != nil || err != nil {
		return network, err
	}
	if err := d.startHolder(ctx, t, e, allocID, hostname); err != nil {
		return nil, fmt.Errorf("the container that holds the network: %w", err)
	}
	if network, err = d.heldNetwork(ctx, t, e, hostname); network == nil && err == nil {
		err = errors.New("the container that holds the network has exited; if this binary is not static, set infra_image")
	}
	return network, err
}

// DestroyNetwork implements driver.NetworkOwner.
func (d *Docker) DestroyNetwork(ctx context.Context, allocID string) error {
	ctx, cancel := context.WithTimeout(ctx, sweepCallTimeout/3)
	defer cancel()
	return d.Destroy(ctx, driver.TaskID{AllocID: allocID})
}

// AdoptNetwork implements driver.NetworkAdopter. Upstream records no holder before a task has started in it.
func (d *Docker) AdoptNetwork(ctx context.Context, allocID, holder string) error {
	ctx, cancel := context.WithTimeout(ctx, sweepCallTimeout)
	defer cancel()
	t, err := d.lockTask(ctx, driver.TaskID{AllocID: allocID})
	if err != nil {
		return err
	}
	defer t.changing.unlock()
	if t.record().Image != "" {
		return nil
	}
	e := d.engines[plugin.DefaultSocket]
	found, err := e.Inspect(ctx, cmp.Or(holder, plugin.HolderName(allocID)))
	if err != nil && !errdefs.IsNotFound(err) {
		return e.Simplify(err)
	} else if err != nil || !isLeftByUpstream(found, allocID, "") {
		return nil
	}
	// The engine would start it again under the same ID, with a namespace that nothing has attached.
	never := &container.RestartPolicy{Name: container.RestartPolicyDisabled}
	if _, err := e.ContainerUpdate(ctx, found.ID, client.ContainerUpdateOptions{RestartPolicy: never}); err != nil && isLive(found.State) {
		return e.Simplify(err)
	}
	if err := d.tasks.claim(found.ID, driver.TaskID{AllocID: allocID}); err != nil {
		return err
	}
	return t.update(func(r *record) {
		*r = record{Name: plugin.HolderName(allocID), Image: found.Config.Image, ImageID: found.Image, Container: found.ID, Launched: true, Adopted: true}
	})
}

// heldNetwork returns nil unless the container that holds the network is running.
func (d *Docker) heldNetwork(ctx context.Context, t *task, e *engine.Engine, hostname string) (*driver.Network, error) {
	rec := t.record()
	if !rec.Launched {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, sweepCallTimeout)
	defer cancel()
	found, err := e.Inspect(ctx, rec.Container)
	if err != nil && !errdefs.IsNotFound(err) {
		return nil, e.Simplify(err)
	} else if err != nil || !found.State.Running || found.NetworkSettings == nil {
		return nil, nil
	}
	if rec.PID == 0 && process.InContainer(found.State.Pid, found.ID) {
		t.note(func(r *record) { r.PID = found.State.Pid })
	}
	return &driver.Network{Path: found.NetworkSettings.SandboxKey, Holder: found.ID, Hostname: hostname}, nil
}

func (d *Docker) startHolder(ctx context.Context, t *task, e *engine.Engine, allocID, hostname string) error {
	image := cmp.Or(d.plugin.InfraImage, emptyImage)
	if err := t.update(func(r *record) { *r = record{Image: image} }); err != nil {
		return err
	}
	body := createRequest{CreateRequest: container.CreateRequest{
		Config:     &container.Config{Image: image, Hostname: hostname, Labels: map[string]string{labelPrefix + "alloc_id": allocID}},
		HostConfig: &container.HostConfig{NetworkMode: "none", LogConfig: container.LogConfig{Type: "none"}},
	}}
	var err error
	if image == emptyImage {
		err = useOwnBinary(ctx, e, body)
	} else {
		s := &spec{engine: e, c: &driverconfig.Container{Image: image, PullTimeout: d.plugin.InfraPullTimeout, AuthSoftFail: true}}
		_, err = d.images.fetch(ctx, s, func(string) {})
	}
	if err != nil {
		return err
	}
	if err := d.create(ctx, t, e, plugin.HolderName(allocID), body, func(*record) {}); err != nil {
		return err
	}
	return d.launch(ctx, t)
}

func useOwnBinary(ctx context.Context, e *engine.Engine, body createRequest) error {
	const inside = "/pause"
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	body.Entrypoint, body.Env = []string{inside, PauseMode}, []string{"GOMAXPROCS=1"}
	host := body.HostConfig
	host.Mounts = []mount.Mount{{Type: mount.TypeBind, Source: binary, Target: inside, ReadOnly: true}}
	// The one capability lets it run a binary that only its owner may read.
	host.CapDrop, host.CapAdd, host.SecurityOpt = []string{"ALL"}, []string{"CAP_DAC_OVERRIDE"}, []string{"label=disable"}
	if _, err := e.ImageInspect(ctx, emptyImage); !errdefs.IsNotFound(err) {
		return e.Simplify(err)
	}
	emptyArchive := bytes.NewReader(make([]byte, 1024))
	stream, err := e.ImageImport(ctx, client.ImageImportSource{Source: emptyArchive, SourceName: "-"}, emptyImage, client.ImageImportOptions{})
	if err != nil {
		return err
	}
	defer stream.Close()
	return engine.ReadMessages(stream, func(engine.Message) {})
}
