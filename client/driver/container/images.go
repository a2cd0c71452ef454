package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/containerd/errdefs"
	"github.com/hashicorp/go-hclog"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/registryauth"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/jobspec/driverconfig"
)

// imageCache fetches images for tasks, and removes them once no task uses them.
type imageCache struct {
	// life ends with the driver.
	life    context.Context
	dialect dialect
	plugin  *plugin.Config
	logger  hclog.Logger
	tasks   *taskTable
	// file is where fetched is saved.
	file string
	// removing is held while an image is found unused and removed.
	removing ctxMutex

	mu    sync.Mutex
	pulls map[pullKey]*pull
	// fetched holds, by ID, the images that the driver has brought in. It removes no others.
	fetched map[string]*fetchedImage
}

// fetch makes sure that the engine has a task's image.
func (images *imageCache) fetch(ctx context.Context, s *spec, progress func(string)) (found image.InspectResponse, err error) {
	c, timeout := s.c, cmp.Or(s.c.PullTimeout, images.plugin.PullTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the image_pull_timeout of %s has passed", timeout))
	defer cancel()
	// A removal that begins after this sees the task's record.
	if err := images.removing.lock(ctx); err != nil {
		return found, err
	}
	images.removing.unlock()

	var before client.ImageInspectResult
	if c.Image != "" {
		if before, err = s.engine.ImageInspect(ctx, c.Image); err != nil && !errdefs.IsNotFound(err) {
			return found, fmt.Errorf("failed to look for the image %s: %w", c.Image, s.engine.Simplify(err))
		}
	}
	name := c.Image
	switch {
	case c.Archive != "" || c.ArchiveURL != nil:
		progress("Loading image")
		loaded, err := loadImage(ctx, s)
		if err != nil {
			return found, fmt.Errorf("failed to load the image from %s: %w", archiveName(c), cmp.Or(context.Cause(ctx), err))
		}
		name = cmp.Or(name, loaded)
	case before.ID != "" && !c.ForcePull && !images.dialect.alwaysPulls(c) && cmp.Or(c.Arch, before.Architecture) == before.Architecture:
		return before.InspectResponse, nil
	default:
		progress("Downloading image")
		if err := images.pullWithAuth(ctx, s, progress); err != nil {
			return found, fmt.Errorf("failed to pull %s: %w", c.Image, cmp.Or(context.Cause(ctx), s.engine.Simplify(err)))
		}
	}
	after, err := s.engine.ImageInspect(ctx, name)
	if err != nil {
		return found, fmt.Errorf("the image %s is missing after it was fetched: %w", name, err)
	}
	if after.ID != before.ID {
		images.noteFetched(after.ID, name)
	}
	return after.InspectResponse, nil
}

func (images *imageCache) pullWithAuth(ctx context.Context, s *spec, progress func(string)) error {
	auth, err := registryauth.Header(ctx, s.c, images.plugin)
	if err == nil {
		err = images.sharePull(ctx, s, auth, progress)
		if auth == "" {
			return err
		}
	}
	if err == nil || !s.c.AuthSoftFail || ctx.Err() != nil {
		return err
	}
	progress(fmt.Sprintf("Downloading image without credentials, as auth_soft_fail allows: %v", err))
	return images.sharePull(ctx, s, "", progress)
}

// loadImage returns the name of the last image in the task's archive.
func loadImage(ctx context.Context, s *spec) (name string, err error) {
	file, err := openArchive(ctx, s)
	if err != nil {
		return "", err
	}
	defer file.Close()
	stream, err := s.engine.ImageLoad(ctx, file, client.ImageLoadWithQuiet(true))
	if err != nil {
		return "", err
	}
	defer stream.Close()
	err = engine.ReadMessages(stream, func(m engine.Message) {
		if words := strings.Fields(strings.ReplaceAll(m.Stream, ",", " ")); strings.HasPrefix(m.Stream, "Loaded image") {
			name = words[len(words)-1]
		}
	})
	return name, err
}

// archiveName leaves out the parts of a URL that may hold credentials.
func archiveName(c *driverconfig.Container) string {
	if u := c.ArchiveURL; u != nil {
		return u.Scheme + "://" + u.Host + u.Path
	}
	return c.Archive
}

func openArchive(ctx context.Context, s *spec) (io.ReadCloser, error) {
	if s.c.ArchiveURL == nil {
		return s.openFile(s.c.Archive, s.plugin.Volumes)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.c.ArchiveURL.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // without the URL
	} else if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, fmt.Errorf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return resp.Body, nil
}
