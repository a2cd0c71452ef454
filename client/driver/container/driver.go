// Package container is the docker and podman drivers: one core that speaks
// Docker's API, and a dialect for each that says where they differ.
//
// The driver keeps a record of each container on disk, written before the engine
// is asked for anything. It touches no container but those that carry its label, and
// those that upstream made for an allocation which it has taken over.
package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/moby/moby/api/types/container"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/internal/blocking"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/internal/panics"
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
	// Relay is needed only to adopt podman's containers.
	Relay Relay
}

// dialect is where Docker and podman differ.
type dialect interface {
	name() string
	decode(config map[string]any) (*driverconfig.Container, error)
	defaultEndpoint() string
	// alwaysPulls reports whether the image is pulled even if the engine has it.
	alwaysPulls(c *driverconfig.Container) bool
	pull(ctx context.Context, e *engine.Engine, c *driverconfig.Container, auth string, progress *pullProgress) error
	// complete adds what is particular to the engine to a container's description.
	complete(ctx context.Context, s *spec) error
	// logsPath is the root of the API that serves logs. With framed unset, those of a terminal come raw.
	logsPath() (root string, framed bool)
	// logFile is empty if logs are to be read through the API.
	logFile(found *container.InspectResponse) string
	missesOOM() bool
	attributes(ctx context.Context, e *engine.Engine) (map[string]string, error)
}

// Driver runs tasks as containers.
type Driver struct {
	dialect dialect
	config  Config
	plugin  *plugin.Config
	engines map[string]*engine.Engine
	tasks   *taskTable
	images  *imageCache
	known   engineInfo
	// shared is nil until the pool of cores is set.
	shared atomic.Pointer[driver.SharedCores]

	// life ends with Close, and with it all workers.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	sweeper sync.Once
	wake    notify.Chan

	// mu keeps a worker from starting while Close waits for them.
	mu sync.Mutex
}

func (d *Driver) open(f dialect, config Config) error {
	d.dialect, d.config, d.plugin = f, config, &d.config.Plugin
	d.wake = notify.New()
	d.life, d.end = context.WithCancel(context.Background())
	d.tasks = &taskTable{dir: config.Dir, logger: config.Logger, byKey: map[string]*task{}}
	d.images = &imageCache{
		life: d.life, dialect: f, plugin: d.plugin, logger: config.Logger, tasks: d.tasks, file: filepath.Join(config.Dir, "images.json"),
		removing: newCtxMutex(), pulls: map[pullKey]*pull{}, fetched: map[string]*fetchedImage{},
	}
	if err := errors.Join(d.connect(), d.tasks.restore()); err != nil {
		d.end()
		return fmt.Errorf("%s: %w", f.name(), err)
	}
	if d.tasks.ownMark() != "" {
		if err := load(d.images.file, &d.images.fetched); err != nil {
			config.Logger.Warn("images that were pulled earlier will stay", "error", err)
		}
		d.startSweeper()
	}
	return nil
}

func (d *Driver) connect() error {
	endpoints := maps.Clone(d.plugin.Sockets)
	endpoints[plugin.DefaultSocket] = cmp.Or(d.plugin.Endpoint, d.dialect.defaultEndpoint())
	d.engines = map[string]*engine.Engine{}
	for name, endpoint := range endpoints {
		e, err := engine.New(endpoint, d.plugin.TLSCA, d.plugin.TLSCert, d.plugin.TLSKey)
		if err != nil {
			return err
		}
		d.engines[name] = e
	}
	return nil
}

func (d *Driver) engineAt(socket string) (*engine.Engine, error) {
	if e := d.engines[cmp.Or(socket, plugin.DefaultSocket)]; e != nil {
		return e, nil
	}
	return nil, invalidf("the %s plugin of this node has no socket named %q", d.Name(), socket)
}

const closeTimeout = 5 * time.Second

// Close ends the driver's own work. Containers run on.
func (d *Driver) Close() {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	// A worker may be stuck in a write to a task's log.
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = blocking.Run(ctx, func() error {
		d.workers.Wait()
		return nil
	})
	for _, e := range d.engines {
		e.Close()
	}
}

// spawn runs work in the background, unless the driver is closed.
func (d *Driver) spawn(work func()) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.life.Err() != nil {
		return false
	}
	d.workers.Go(func() { d.survive(work) })
	return true
}

// survive runs work, and only logs a panic in it.
func (d *Driver) survive(work func()) {
	panics.Guard(d.config.Logger, fmt.Sprintf("driver %q", d.Name()), work, func(error) {})()
}

// Name implements driver.Driver.
func (d *Driver) Name() string { return d.dialect.name() }

// Isolation implements driver.Isolator.
func (d *Driver) Isolation() driver.Isolation { return driver.InImage }

// invalidError is a driver.ErrInvalidTask that keeps its own words.
type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == driver.ErrInvalidTask }

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// ctxMutex is a mutex whose lock can be cancelled.
type ctxMutex chan struct{}

func newCtxMutex() ctxMutex { return make(ctxMutex, 1) }

func (g ctxMutex) lock(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g ctxMutex) unlock() { <-g }
