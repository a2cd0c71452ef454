// Package container is the docker and podman drivers: one core that speaks
// Docker's API, and a front for each that says where they differ.
//
// The driver keeps a record of each container on disk, written before the engine
// is asked for anything. It touches no container but those that carry its mark.
package container

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/moby/moby/api/types/container"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/jobspec/driverconfig"
)

// Config is what a driver gets from its agent.
type Config struct {
	Plugin plugin.Config
	// Dir holds the driver's records. It is made with the first container.
	Dir    string
	Logger hclog.Logger
	// CoreMHz returns what one core of the node counts for, which cpu_hard_limit needs.
	CoreMHz func() (int64, error)
}

// front is what sets one engine apart.
type front interface {
	name() string
	decode(config map[string]any) (*driverconfig.Container, error)
	usualEndpoint() string
	// alwaysPulls says that a copy which the engine holds does not count.
	alwaysPulls(c *driverconfig.Container) bool
	pull(ctx context.Context, e *engine, c *driverconfig.Container, auth string, progress *pullProgress) error
	// complete adds what is particular to the engine to a container's description.
	complete(s *spec) error
	// logsPath is the root of the API that serves logs. With framed unset, those of a terminal come raw.
	logsPath() (root string, framed bool)
	// logFile is empty if logs are to be read through the API.
	logFile(found *container.InspectResponse) string
	overlooksOOM() bool
	attributes(ctx context.Context, e *engine) (map[string]string, error)
}

// Driver runs tasks as containers.
type Driver struct {
	front   front
	config  Config
	plugin  *plugin.Config
	engines map[string]*engine
	images  images
	known   engineFacts

	// life ends with Close, and with it all workers.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	sweeper sync.Once
	wake    notify.Chan

	mu    sync.Mutex
	mark  string
	tasks map[string]*task
}

func (d *Driver) open(f front, config Config) error {
	d.front, d.config, d.plugin = f, config, &d.config.Plugin
	d.tasks, d.wake = map[string]*task{}, notify.New()
	d.images = images{pulls: map[pullKey]*pull{}, fetched: map[string]*fetchedImage{}, removing: newGate()}
	d.life, d.end = context.WithCancel(context.Background())
	if err := errors.Join(d.connect(), d.restore()); err != nil {
		d.end()
		return fmt.Errorf("%s: %w", f.name(), err)
	}
	if d.mark != "" {
		d.startSweeper()
	}
	return nil
}

// Close ends the driver's own work. Containers run on.
func (d *Driver) Close() {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	d.workers.Wait()
	for _, e := range d.engines {
		e.close()
	}
}

// spawn runs work in the background, unless the driver is closed.
func (d *Driver) spawn(work func()) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.life.Err() != nil {
		return false
	}
	d.workers.Go(work)
	return true
}

// Name implements driver.Driver.
func (d *Driver) Name() string { return d.front.name() }

// Isolation implements driver.Isolator.
func (d *Driver) Isolation() driver.Isolation { return driver.InImage }

// invalidError is a driver.ErrInvalidTask that keeps its own words.
type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == driver.ErrInvalidTask }

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// gate is a lock that a context can give up on.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

func (g gate) enter(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) leave() { <-g }
