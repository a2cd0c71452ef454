package container

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver/container/internal/engine"
)

// imageRetry is the pause after an image could not be removed, say because someone else's container uses it.
const imageRetry = 5 * time.Minute

// fetchedImage is an image that the driver has pulled or loaded.
type fetchedImage struct {
	Name string
	// Earlier are the other names under which it was fetched.
	Earlier []string `json:",omitempty"`
	// removeAt is zero while a task uses it.
	removeAt time.Time
}

func (i *fetchedImage) names() []string { return append(slices.Clone(i.Earlier), i.Name) }

func (images *imageCache) noteFetched(id, name string) {
	if images.plugin.RemoveImages {
		images.editFetched(func(all map[string]*fetchedImage) {
			image := &fetchedImage{Name: name}
			if known := all[id]; known != nil {
				image.Earlier = slices.DeleteFunc(known.names(), func(earlier string) bool { return earlier == name })
			}
			all[id] = image
		})
	}
}

func (images *imageCache) editFetched(edit func(map[string]*fetchedImage)) {
	images.mu.Lock()
	defer images.mu.Unlock()
	edit(images.fetched)
	if err := save(images.file, images.fetched); err != nil {
		images.logger.Warn("cannot save the list of pulled images", "error", err)
	}
}

// sweep removes the images that are due, and returns the time until the next one is.
func (images *imageCache) sweep(e *engine.Engine) time.Duration {
	images.mu.Lock()
	fetched := maps.Clone(images.fetched)
	images.mu.Unlock()
	next := imageRetry
	for id, image := range fetched {
		if !images.plugin.RemoveImages || images.removing.lock(images.life) != nil {
			break
		}
		switch {
		case images.tasks.anyRecord(func(_ string, r record) bool {
			return r.ImageID == id || r.ImageID == "" && slices.Contains(image.names(), r.Image)
		}):
			image.removeAt = time.Time{}
		case image.removeAt.IsZero():
			image.removeAt = time.Now().Add(images.plugin.ImageDelay)
		case !time.Now().Before(image.removeAt):
			image.removeAt = time.Now().Add(imageRetry)
			var err error
			for _, name := range image.names() {
				err = errors.Join(err, images.remove(e, id, name))
			}
			if err != nil {
				images.logger.Debug("cannot remove an image yet", "image", image.Name, "error", err)
			} else {
				images.editFetched(func(all map[string]*fetchedImage) { delete(all, id) })
			}
		}
		images.removing.unlock()
		if !image.removeAt.IsZero() {
			next = min(next, time.Until(image.removeAt))
		}
	}
	return next
}

// remove takes away only the name that was fetched, so an image that has been given another stays.
func (images *imageCache) remove(e *engine.Engine, id, name string) error {
	ctx, cancel := context.WithTimeout(images.life, sweepCallTimeout)
	defer cancel()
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
