package container

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
)

// images is what a driver knows of images.
type images struct {
	// removing is held while an image is found unused and removed.
	removing gate

	mu    sync.Mutex
	pulls map[pullKey]*pull
	// fetched holds, by ID, the images that the driver has brought in. It removes no others.
	fetched map[string]*fetchedImage
}

// fetchImage makes sure that the engine has a task's image.
func (d *Driver) fetchImage(ctx context.Context, s *spec, progress func(string)) (found image.InspectResponse, err error) {
	c, timeout := s.c, cmp.Or(s.c.PullTimeout, d.plugin.PullTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the image_pull_timeout of %s has passed", timeout))
	defer cancel()
	// A removal that begins after this sees the task's record.
	if err := d.images.removing.enter(ctx); err != nil {
		return found, err
	}
	d.images.removing.leave()

	var before client.ImageInspectResult
	if c.Image != "" {
		if before, err = s.engine.ImageInspect(ctx, c.Image); err != nil && !errdefs.IsNotFound(err) {
			return found, fmt.Errorf("failed to look for the image %s: %w", c.Image, s.engine.plainly(err))
		}
	}
	name := c.Image
	switch {
	case c.Archive != "":
		progress("Loading image")
		loaded, err := loadImage(ctx, s)
		if err != nil {
			return found, fmt.Errorf("failed to load the image from %s: %w", c.Archive, cmp.Or(context.Cause(ctx), err))
		}
		name = cmp.Or(name, loaded)
	case before.ID != "" && !c.ForcePull && !d.front.alwaysPulls(c) && cmp.Or(c.Arch, before.Architecture) == before.Architecture:
		return before.InspectResponse, nil
	default:
		progress("Downloading image")
		if err := d.pullWithAuth(ctx, s, progress); err != nil {
			return found, fmt.Errorf("failed to pull %s: %w", c.Image, cmp.Or(context.Cause(ctx), s.engine.plainly(err)))
		}
	}
	after, err := s.engine.ImageInspect(ctx, name)
	if err != nil {
		return found, fmt.Errorf("the image %s is missing after it was fetched: %w", name, err)
	}
	if after.ID != before.ID {
		d.noteFetched(after.ID, name)
	}
	return after.InspectResponse, nil
}

func (d *Driver) pullWithAuth(ctx context.Context, s *spec, progress func(string)) error {
	auth, err := d.credentials(ctx, s.c)
	if err == nil {
		err = d.sharePull(ctx, s, auth, progress)
		if auth == "" {
			return err
		}
	}
	if err == nil || !s.c.AuthSoftFail || ctx.Err() != nil {
		return err
	}
	progress(fmt.Sprintf("Downloading image without credentials, as auth_soft_fail allows: %v", err))
	return d.sharePull(ctx, s, "", progress)
}

// loadImage returns the name of the last image in the task's archive.
func loadImage(ctx context.Context, s *spec) (name string, err error) {
	file, err := s.openFile(s.c.Archive, s.plugin.Volumes)
	if err != nil {
		return "", err
	}
	defer file.Close()
	stream, err := s.engine.ImageLoad(ctx, file, client.ImageLoadWithQuiet(true))
	if err != nil {
		return "", err
	}
	defer stream.Close()
	err = readMessages(stream, func(m message) {
		if words := strings.Fields(strings.ReplaceAll(m.Stream, ",", " ")); strings.HasPrefix(m.Stream, "Loaded image") {
			name = words[len(words)-1]
		}
	})
	return name, err
}

// openFile opens a plain file that a job names. One inside the allocation must not lead out of it.
func (s *spec) openFile(given string, anywhere bool) (file *os.File, err error) {
	const flags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY
	full, within, inside := s.inAllocation(given)
	switch {
	case inside:
		file, err = openInRoot(filepath.Dir(s.task.Dir), within, flags)
	case anywhere:
		file, err = os.OpenFile(full, flags, 0)
	default:
		err = errors.New("it is outside the allocation's directory, and " + volumesDisabled)
	}
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, errors.New("it is not a plain file")
	}
	return file, nil
}

func openInRoot(dir, name string, flags int) (*os.File, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(name, flags, 0)
}

// message is a line of an engine's account of a pull or a load.
type message struct {
	ID, Status, Stream, Error string
	ErrorDetail               struct{ Message string }
	ProgressDetail            struct{ Current, Total int64 }
}

func readMessages(stream io.Reader, each func(message)) error {
	for decoder := json.NewDecoder(stream); ; {
		var m message
		if err := decoder.Decode(&m); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if failure := cmp.Or(m.Error, m.ErrorDetail.Message); failure != "" {
			return errors.New(strings.TrimSpace(failure))
		}
		each(m)
	}
}
