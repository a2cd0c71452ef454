package keeper

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/internal/retry"
)

// Client keeps one keeper running and talks to it. Its task methods mean what
// those of driver.Driver mean, and carry on across a change of keeper.
type Client struct {
	dir    string
	logger hclog.Logger

	current atomic.Pointer[attempt]
	// shared is nil until the pool of cores is set.
	shared  atomic.Pointer[driver.SharedCores]
	stop    context.CancelFunc
	stopped chan struct{}
	close   func() error
}

// attempt is one try at reaching a keeper.
type attempt struct {
	// settled closes once link or err is set.
	settled chan struct{}
	link    *link
	err     error
	// superseded closes once Client.current is a later attempt.
	superseded chan struct{}
}

func newAttempt() *attempt {
	return &attempt{settled: make(chan struct{}), superseded: make(chan struct{})}
}

// link is a session and the process at its other end.
type link struct {
	*session
	keeper process
	// protocol is the keeper's.
	protocol int
	// starting is held for reading by each start that an older keeper performs.
	starting sync.RWMutex

	sendingCores chan struct{}
	sentCores    atomic.Pointer[driver.SharedCores]
}

// process is a keeper seen from the agent.
type process interface {
	kill() error
	wait(ctx context.Context) error
	// retire makes way in dir for a new keeper, and leaves this one its tasks.
	retire(dir string) error
}

// Open prepares the directory and returns. It connects to the keeper, or
// starts one, in the background.
func Open(config Config) (*Client, error) {
	dir, err := prepareDir(config.Dir)
	if err != nil {
		return nil, fmt.Errorf("keeper: %w", err)
	}
	if config.Logger == nil {
		config.Logger = hclog.NewNullLogger()
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &Client{dir: dir, logger: config.Logger, stop: stop, stopped: make(chan struct{})}
	c.close = sync.OnceValue(c.leave)
	c.current.Store(newAttempt())
	go c.supervise(ctx)
	return c, nil
}

// Close disconnects and leaves the tasks running. If there are none, it also
// waits for the keeper to exit.
func (c *Client) Close() error { return c.close() }

func (c *Client) leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*silenceTimeout)
	defer cancel()
	resp, link, err := c.call(ctx, request{Op: opGoodbye})
	c.stop()
	<-c.stopped
	if err == nil && resp.Leaving {
		err = link.keeper.wait(ctx)
	}
	if err != nil {
		return fmt.Errorf("leaving the keeper: %w", err)
	}
	return nil
}

// Start launches a process, unless its ID was started before.
func (c *Client) Start(ctx context.Context, spec Spec) (driver.Status, error) {
	resp, _, err := c.call(ctx, request{Op: opStart, Task: spec.ID, Spec: spec})
	return resp.Status, err
}

// Adopt takes over a task that upstream started, unless its ID is known. It calls stopLogging
// once the keeper holds the task's pipes, and the keeper reads them only after that.
func (c *Client) Adopt(ctx context.Context, spec Spec, stopLogging func(context.Context) error) (driver.Status, error) {
	if _, _, err := c.call(ctx, request{Op: opAdopt, Task: spec.ID, Spec: spec}); err != nil {
		return driver.Status{}, err
	}
	if err := stopLogging(ctx); err != nil {
		return driver.Status{}, err
	}
	resp, _, err := c.call(ctx, request{Op: opResume, Task: spec.ID})
	return resp.Status, err
}

// Relay copies what an adopted container's monitor writes to upstream's FIFOs, until it exits or Destroy is called.
func (c *Client) Relay(ctx context.Context, id driver.TaskID, logs driver.Logs, monitor int, helpers handover.Helpers) error {
	_, err := c.Adopt(ctx, Spec{ID: id, Logs: logs, Foreign: &ForeignRun{Monitor: monitor, Executor: helpers.Executor()}}, helpers.StopLogging)
	return err
}

// Inspect returns the task's status.
func (c *Client) Inspect(ctx context.Context, id driver.TaskID) (driver.Status, error) {
	resp, _, err := c.call(ctx, request{Op: opInspect, Task: id})
	return resp.Status, err
}

// Wait returns when the task is no longer running.
func (c *Client) Wait(ctx context.Context, id driver.TaskID) (driver.Status, error) {
	resp, _, err := c.call(ctx, request{Op: opWait, Task: id})
	return resp.Status, err
}

// Signal sends a signal, such as "SIGHUP", to the task's main process only.
func (c *Client) Signal(ctx context.Context, id driver.TaskID, signal string) error {
	_, _, err := c.call(ctx, request{Op: opSignal, Task: id, Signal: signal})
	return err
}

// Kill ends every process of the task, and returns when they are gone.
func (c *Client) Kill(ctx context.Context, id driver.TaskID) error {
	_, _, err := c.call(ctx, request{Op: opKill, Task: id})
	if err != nil {
		killByRecord(c.dir, id)
	}
	return err
}

// Destroy kills the task and removes its record.
func (c *Client) Destroy(ctx context.Context, id driver.TaskID) error {
	_, _, err := c.call(ctx, request{Op: opDestroy, Task: id})
	return err
}

// call repeats a request to each new keeper until one answers.
func (c *Client) call(ctx context.Context, req request) (response, *link, error) {
	for {
		try := c.current.Load()
		if err := c.await(ctx, try.settled); err != nil {
			return response{}, nil, err
		}
		if try.err != nil {
			return response{}, nil, try.err
		}
		resp, err := c.send(ctx, try.link, req)
		if !errors.Is(err, errHungUp) {
			return resp, try.link, err
		}
		if err := c.await(ctx, try.superseded); err != nil {
			return response{}, nil, err
		}
	}
}

var errRetired = errors.New("it is of an earlier release, and stays only as the parent of its tasks")

// send makes one try at a request. An older keeper that would ignore a part of it is retired instead.
func (c *Client) send(ctx context.Context, l *link, req request) (response, error) {
	if req.Op != opStart && req.Op != opAdopt && req.Op != opShare {
		return l.call(ctx, req)
	}
	shared := c.shared.Load()
	switch {
	case l.protocol == protocol:
		if err := c.sendCores(ctx, l); err != nil {
			return response{}, err
		}
	case req.Op == opAdopt || req.Spec.Jail != nil || len(req.Spec.Cores) > 0 || shared != nil && shared.Limited:
		l.starting.Lock()
		defer l.starting.Unlock()
		if l.ctx.Err() == nil {
			if err := l.keeper.retire(c.dir); err != nil {
				return response{}, fmt.Errorf("retiring the keeper of an earlier release: %w", err)
			}
			l.end(errRetired)
		}
		return response{}, errHungUp
	default:
		l.starting.RLock()
		defer l.starting.RUnlock()
	}
	if req.Op == opShare {
		return response{}, nil
	} else if l.ctx.Err() != nil {
		return response{}, errHungUp
	}
	return l.call(ctx, req)
}

func (c *Client) await(ctx context.Context, event <-chan struct{}) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case <-event:
		return nil
	case <-c.stopped:
		return errClosed
	case <-ctx.Done():
		return fmt.Errorf("waiting for the keeper: %w", ctx.Err())
	}
}

// supervise holds a connection until ctx ends. It does not wait for a call to
// need one, because tasks block on their output while there is no keeper.
func (c *Client) supervise(ctx context.Context) {
	defer close(c.stopped)
	// One step is taken off each pause, so that the first reconnect is immediate.
	const step = 5 * time.Millisecond
	backoff := retry.Backoff{First: step, Max: time.Second + step}
	var stale process
	for failures := 0; ; failures++ {
		try, began := c.current.Load(), time.Now()
		try.err = panics.Catch(c.logger, "the connection to the keeper", func() (err error) {
			try.link, err = c.establish(ctx, stale)
			return err
		})
		close(try.settled)
		stale = c.awaitDisconnect(ctx, try)

		if time.Since(began) > time.Second {
			failures = 0
		}
		if !retry.Sleep(ctx, backoff.Delay(failures)-step) {
			return
		}
		c.current.Store(newAttempt())
		close(try.superseded)
	}
}

// awaitDisconnect waits for the connection to end, and returns the keeper if it hangs and has to be killed.
func (c *Client) awaitDisconnect(ctx context.Context, try *attempt) process {
	if try.err != nil {
		if ctx.Err() == nil {
			c.logger.Error("tasks cannot be started or watched", "error", try.err)
		}
		return nil
	}
	<-try.link.ctx.Done()
	if ctx.Err() != nil {
		return nil
	}
	cause := context.Cause(try.link.ctx)
	c.logger.Warn("replacing the keeper; tasks keep running", "reason", cause)
	if errors.Is(cause, errSilent) {
		return try.link.keeper
	}
	return nil
}

// establish returns a link to a keeper that has answered in our protocol. It
// tries several times, because the one it reaches may be on its way out.
func (c *Client) establish(ctx context.Context, stale process) (*link, error) {
	var err error
	for range 4 {
		if stale != nil {
			// Output that is still in a FIFO would vanish with its last reader.
			defer holdOutput(c.dir)()
			recordZombies(c.dir)
			if err = killKeeper(ctx, stale); err != nil {
				break
			}
		}
		var l *link
		if l, err = connect(ctx, c.dir, c.logger); err != nil {
			break
		}
		if err = l.handshake(ctx); err == nil {
			return l, nil
		}
		l.end(err)
		if errors.Is(err, errSilent) || errors.Is(err, errOtherProtocol) {
			c.logger.Warn("replacing the keeper; tasks keep running", "reason", err)
			stale = l.keeper
		} else if !errors.Is(err, errHungUp) {
			break
		}
	}
	return nil, fmt.Errorf("no keeper in %s: %w", c.dir, err)
}

var errOtherProtocol = errors.New("the keeper speaks another protocol")

func (l *link) handshake(ctx context.Context) error {
	resp, err := l.call(ctx, request{Op: opHello, Binary: binaryID()})
	switch l.protocol = resp.Protocol; {
	case errors.Is(err, errHungUp):
		return context.Cause(l.ctx)
	case err == nil && (resp.Protocol < oldestProtocol || resp.Protocol > protocol):
		return fmt.Errorf("%w: %d, not %d", errOtherProtocol, resp.Protocol, protocol)
	default:
		return err
	}
}

func killKeeper(ctx context.Context, keeper process) error {
	ctx, cancel := context.WithTimeout(ctx, silenceTimeout)
	defer cancel()
	if err := keeper.kill(); err != nil {
		return fmt.Errorf("killing the old keeper: %w", err)
	}
	if err := keeper.wait(ctx); err != nil {
		return fmt.Errorf("waiting for the old keeper to die: %w", err)
	}
	return nil
}

// CorePool implements driver.CoreSharer.
func (c *Client) CorePool() driver.CorePool { return corePool{c} }

type corePool struct{ client *Client }

func (p corePool) Set(shared driver.SharedCores) { p.client.shared.Store(&shared) }

func (p corePool) Move(ctx context.Context) error {
	_, _, err := p.client.call(ctx, request{Op: opShare})
	return err
}

// sendCores tells a keeper the shared cores, unless it knows them.
func (c *Client) sendCores(ctx context.Context, l *link) error {
	if l.sentCores.Load() == c.shared.Load() {
		return nil
	}
	select {
	case l.sendingCores <- struct{}{}:
		defer func() { <-l.sendingCores }()
	case <-ctx.Done():
		return ctx.Err()
	}
	shared := c.shared.Load()
	if l.sentCores.Load() == shared {
		return nil
	}
	_, err := l.call(ctx, request{Op: opShare, Shared: *shared})
	if err == nil {
		l.sentCores.Store(shared)
	}
	return err
}
