package container

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
)

// createTimeout is long, since an engine that unpacks images is slow to answer.
const createTimeout = 5 * time.Minute

// Prepare implements driver.Preparer. It fetches the image and makes the
// container, which leaves little for Start to do.
func (d *Driver) Prepare(ctx context.Context, task *driver.Task, progress func(string)) error {
	t, err := d.lockTask(ctx, task.ID)
	if err != nil {
		return err
	}
	defer t.changing.unlock()
	if t.record().Launched {
		return nil
	}
	return d.prepare(ctx, t, task, progress)
}

// Start implements driver.Driver.
func (d *Driver) Start(ctx context.Context, task *driver.Task) (driver.Status, error) {
	t, err := d.lockTask(ctx, task.ID)
	if err != nil {
		return driver.Status{}, err
	}
	defer t.changing.unlock()
	if status, err := d.inspect(ctx, t); err != nil || status.State != driver.Absent {
		return status, err
	}
	if t.record().Container == "" {
		if err := d.prepare(ctx, t, task, func(string) {}); err != nil {
			return driver.Status{}, err
		}
	}
	if err := d.launch(ctx, t); err != nil {
		return driver.Status{}, err
	}
	corePool{d}.catchUp(ctx, t)
	return d.inspect(ctx, t)
}

// lockTask finds or adds a task, and locks its changing mutex.
func (d *Driver) lockTask(ctx context.Context, id driver.TaskID) (*task, error) {
	d.startSweeper()
	t, err := d.tasks.findOrAdd(id)
	if err != nil {
		return nil, err
	}
	return t, t.changing.lock(ctx)
}

func (d *Driver) prepare(ctx context.Context, t *task, task *driver.Task, progress func(string)) error {
	config, err := d.dialect.decode(task.Config)
	if err != nil {
		return invalidError{err}
	}
	e, err := d.engineAt(config.Socket)
	if err != nil {
		return err
	}
	if err := t.update(func(r *record) { *r = record{Task: task.ID.Task, Socket: config.Socket, Image: config.Image} }); err != nil {
		return err
	}
	s := &spec{task: task, c: config, plugin: d.plugin, engine: e, owner: t, holder: d.tasks.find(driver.TaskID{AllocID: task.ID.AllocID})}
	// A task that will be refused should not wait for its image first.
	if err := s.checkAllowed(); err != nil {
		return err
	}
	if s.image, err = d.images.fetch(ctx, s, progress); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	if err := s.build(ctx, d.dialect, d.config.CoreMHz); err != nil {
		return err
	}
	cores := corePool{d}.place(ctx, s)
	return d.create(ctx, t, e, d.tasks.nameFor(t, task.ID), s.request, func(r *record) {
		r.Cores = cores
		r.ImageID, r.TTY, r.PublishesPorts = s.image.ID, config.TTY, len(s.host.PortBindings) > 0
		r.Address, r.AdvertisesIPv6, r.Logs = s.address, config.AdvertiseIPv6, task.Logs
		r.Logs.Disabled = task.Logs.Disabled || d.plugin.DisableLogCollection || s.host.LogConfig.Type == "none"
	})
}

// createRequest has the one field that the client library has dropped, and older engines need.
type createRequest struct {
	container.CreateRequest
	MacAddress string `json:",omitempty"`
	// sharedDir is empty for the holder of a network.
	sharedDir string
}

// create makes a container, in place of one that this node, or upstream on it, has left under the name.
func (d *Driver) create(ctx context.Context, t *task, e *engine.Engine, name string, body createRequest, describe func(*record)) error {
	if err := t.update(func(r *record) { r.Name = name; describe(r) }); err != nil {
		return err
	}
	mark := d.tasks.ownMark()
	old, err := e.Inspect(ctx, name)
	if err == nil && d.tasks.labelsOf(old.ID, old.Config.Labels)[markLabel] != mark && !isLeftByUpstream(old, body.Labels[labelPrefix+"alloc_id"], body.sharedDir) {
		return fmt.Errorf("a container that this node did not make has the name %s", name)
	} else if err == nil {
		err = killAndRemove(ctx, e, old.ID)
	}
	if err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("failed to create the container: %w", e.Simplify(err))
	}

	body.Labels[markLabel], body.Labels[keyLabel] = mark, t.key
	var made container.CreateResponse
	path := "/v" + e.ClientVersion() + "/containers/create"
	if err := e.Call(ctx, engine.Request{Method: http.MethodPost, Path: path, Query: url.Values{"name": {name}}, Body: body}, &made); err != nil {
		return fmt.Errorf("failed to create the container: %w", e.Simplify(err))
	}
	for _, warning := range made.Warnings {
		d.config.Logger.Warn("the engine warns of a container", "container", name, "warning", warning)
	}
	return t.update(func(r *record) { r.Container = made.ID })
}

func (d *Driver) launch(ctx context.Context, t *task) error {
	rec := t.record()
	e, err := d.engineAt(rec.Socket)
	if err != nil {
		return err
	}
	if err := t.update(func(r *record) { r.Launched = true }); err != nil {
		return err
	}
	if _, err := e.ContainerStart(ctx, rec.Container, client.ContainerStartOptions{}); err != nil {
		return fmt.Errorf("failed to start the container: %w", e.Simplify(err))
	}
	return nil
}
