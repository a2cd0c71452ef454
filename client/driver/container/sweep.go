package container

import (
	"context"
	"maps"
	"path/filepath"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver/container/plugin"
)

const (
	sweepCallTimeout = 30 * time.Second
	// imageRetry is the pause after an image could not be removed, say for a container of someone else's.
	imageRetry = 5 * time.Minute
)

// fetchedImage is an image that the driver has pulled or loaded.
type fetchedImage struct {
	Name string
	// removeAt is zero while a task uses it.
	removeAt time.Time
}

func (d *Driver) imagesFile() string { return filepath.Join(d.config.Dir, "images.json") }

func (d *Driver) noteFetched(id, name string) {
	if d.plugin.RemoveImages {
		d.editFetched(func(all map[string]*fetchedImage) { all[id] = &fetchedImage{Name: name} })
	}
}

func (d *Driver) editFetched(edit func(map[string]*fetchedImage)) {
	d.images.mu.Lock()
	defer d.images.mu.Unlock()
	edit(d.images.fetched)
	if err := save(d.imagesFile(), d.images.fetched); err != nil {
		d.config.Logger.Warn("cannot save the list of pulled images", "error", err)
	}
}

func (d *Driver) startSweeper() { d.sweeper.Do(func() { d.spawn(d.sweep) }) }

func (d *Driver) sweep() {
	dangling := time.NewTicker(d.plugin.Dangling.Period)
	defer dangling.Stop()
	for {
		select {
		case <-d.life.Done():
			return
		case <-d.wake:
		case <-time.After(d.sweepImages()):
		case <-dangling.C:
			for _, e := range d.engines {
				d.sweepContainers(e)
			}
		}
	}
}

// sweepImages removes the images that are due, and returns the time until the next one is.
func (d *Driver) sweepImages() time.Duration {
	d.images.mu.Lock()
	fetched := maps.Clone(d.images.fetched)
	d.images.mu.Unlock()
	next := imageRetry
	for id, image := range fetched {
		if !d.plugin.RemoveImages || d.images.removing.enter(d.life) != nil {
			break
		}
		switch {
		case d.anyRecord(func(_ string, r record) bool { return r.ImageID == id || r.ImageID == "" && r.Image == image.Name }):
			image.removeAt = time.Time{}
		case image.removeAt.IsZero():
			image.removeAt = time.Now().Add(d.plugin.ImageDelay)
		case !time.Now().Before(image.removeAt):
			image.removeAt = time.Now().Add(imageRetry)
			if err := d.removeImage(id, image.Name); err != nil {
				d.config.Logger.Debug("cannot remove an image yet", "image", image.Name, "error", err)
			} else {
				d.editFetched(func(all map[string]*fetchedImage) { delete(all, id) })
			}
		}
		d.images.removing.leave()
		if !image.removeAt.IsZero() {
			next = min(next, time.Until(image.removeAt))
		}
	}
	return next
}

// removeImage takes away only the name that was fetched, so an image that has been given another stays.
func (d *Driver) removeImage(id, name string) error {
	ctx, cancel := context.WithTimeout(d.life, sweepCallTimeout)
	defer cancel()
	e := d.engines[plugin.DefaultSocket]
	if now, err := e.ImageInspect(ctx, name); err != nil || now.ID != id {
		if old, err := e.ImageInspect(ctx, id); err != nil && !errdefs.IsNotFound(err) {
			return err
		} else if err != nil || len(old.RepoTags) > 0 {
			return nil
		}
		name = id
	}
	_, err := e.ImageRemove(ctx, name, client.ImageRemoveOptions{PruneChildren: true})
	return err
}

// sweepContainers removes the containers that carry this driver's mark and of which it has no record.
func (d *Driver) sweepContainers(e *engine) {
	rules, mark := d.plugin.Dangling, d.ownMark()
	if !rules.Enabled || mark == "" {
		return
	}
	ctx, cancel := context.WithTimeout(d.life, sweepCallTimeout)
	defer cancel()
	list, err := e.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", markLabel+"="+mark)})
	if err != nil {
		d.config.Logger.Debug("cannot look for dangling containers", "error", err)
	}
	for _, c := range list.Items {
		known := d.anyRecord(func(key string, r record) bool { return key == c.Labels[keyLabel] && r.Name != "" })
		kept := !d.plugin.RemoveContainers && c.State != container.StateRunning
		if known || kept || c.Labels[markLabel] != mark || time.Since(time.Unix(c.Created, 0)) < rules.Grace {
			continue
		}
		if rules.DryRun {
			d.config.Logger.Info("a container is dangling, and stays because of dry_run", "container", c.Names)
		} else if err := e.killAndRemove(ctx, c.ID); err != nil {
			d.config.Logger.Warn("cannot remove a dangling container", "container", c.Names, "error", err)
		} else {
			d.config.Logger.Info("removed a dangling container", "container", c.Names)
		}
	}
}
