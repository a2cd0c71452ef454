package container

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/docker/go-units"

	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/internal/retry"
)

// reports of a pull come at doubling intervals, since a task keeps only its last events.
var reports = retry.Backoff{First: 5 * time.Second, Max: 2 * time.Minute}

// pullKey includes the credentials, so that no task gets an image with another's.
type pullKey struct {
	engine                *engine.Engine
	image, auth, platform string
	skipTLSVerify         bool
}

// pull is shared by all tasks that need the image, and is cancelled when none waits.
type pull struct {
	waiters  int
	cancel   context.CancelCauseFunc
	progress pullProgress
	done     chan struct{}
	err      error
}

func (images *imageCache) sharePull(ctx context.Context, s *spec, auth string, progress func(string)) error {
	key := pullKey{s.engine, s.c.Image, auth, s.c.OS + "/" + s.c.Arch + "/" + s.c.Variant, s.c.Auth.SkipTLSVerify}
	images.mu.Lock()
	p := images.pulls[key]
	if p == nil {
		p = images.startPull(key, s)
		images.pulls[key] = p
	}
	p.waiters++
	images.mu.Unlock()
	defer func() {
		images.mu.Lock()
		defer images.mu.Unlock()
		if p.waiters--; p.waiters == 0 {
			p.cancel(nil)
			delete(images.pulls, key)
		}
	}()
	for reported := 0; ; reported++ {
		select {
		case <-p.done:
			return p.err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(reports.Delay(reported)):
			progress("Image pull progress: " + p.progress.String())
		}
	}
}

func (images *imageCache) startPull(key pullKey, s *spec) *pull {
	ctx, cancel := context.WithCancelCause(images.life)
	p := &pull{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		if limit := images.plugin.PullActivityTimeout; limit > 0 {
			silence := time.AfterFunc(limit, func() { cancel(fmt.Errorf("nothing happened for the pull_activity_timeout of %s", limit)) })
			defer silence.Stop()
			p.progress.alive = func() { silence.Reset(limit) }
		}
		err := panics.Catch(images.logger, "the pull of an image", func() error {
			return images.dialect.pull(ctx, key.engine, s.c, key.auth, &p.progress)
		})
		if err != nil {
			p.err = cmp.Or(context.Cause(ctx), err)
		}
	}()
	return p
}

// pullProgress sums up what an engine says of a pull.
type pullProgress struct {
	alive func()

	mu     sync.Mutex
	last   string
	layers map[string]layerProgress
}

type layerProgress struct {
	current, total int64
	done           bool
}

func (p *pullProgress) note(m engine.Message) {
	if p.alive != nil {
		p.alive()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = cmp.Or(strings.TrimSpace(m.Status+m.Stream), p.last)
	layer := p.layers[m.ID]
	switch m.Status {
	case "Pulling fs layer", "Waiting":
	case "Downloading":
		layer.current, layer.total = m.ProgressDetail.Current, m.ProgressDetail.Total
	case "Pull complete", "Already exists":
		layer.current, layer.done = layer.total, true
	default:
		return
	}
	if p.layers == nil {
		p.layers = map[string]layerProgress{}
	}
	p.layers[m.ID] = layer
}

func (p *pullProgress) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.layers) == 0 {
		return cmp.Or(p.last, "the registry has not answered yet")
	}
	var done int
	var current, total int64
	for _, layer := range p.layers {
		if current, total = current+layer.current, total+layer.total; layer.done {
			done++
		}
	}
	return fmt.Sprintf("%d of %d layers, %s of %s", done, len(p.layers), units.BytesSize(float64(current)), units.BytesSize(float64(total)))
}
