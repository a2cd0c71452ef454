// Package client runs the allocations that the servers assign to this node. It
// registers the node, keeps its lease, follows its assignments and reports
// what it sees; a runner does the work for each allocation.
package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/client/runner"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/client/usage"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/model"
)

// Client is one node.
type Client struct {
	config      Config
	logger      hclog.Logger
	store       *store.Store
	credentials model.NodeCredentials
	node        *runner.Node
	machine     *fingerprint.Machine

	// ctx ends, and work is waited for, when the client shuts down.
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	// notesMu orders changes to notes, and to the facts that follow from them.
	notesMu sync.Mutex
	notes   notes
	facts   atomic.Pointer[model.NodeFacts]
	// measured is the facts without the providers' edits.
	measured  model.NodeFacts
	factEdits map[string]func(*model.NodeFacts)

	lease        lease
	reports      reports
	gauges       usage.Gauges
	execSessions atomic.Int64
	// censusGauges are apart, so that their rates cover the time between two scrapes.
	censusGauges usage.Gauges

	// mu guards the rest. It is taken before any runner's lock.
	mu     sync.Mutex
	allocs map[string]*local
	// collected keeps an assignment that is out of date from starting an
	// allocation again. An entry lasts until the servers forget it too.
	collected map[string]bool
	// index is that of the newest assignments seen since the agent started.
	index       uint64
	silentSince time.Time
	closing     bool
	collectSoon notify.Chan
}

// local is an allocation that this node has a record of.
type local struct {
	*runner.Runner
	// confirmed says that the servers know it is released.
	confirmed bool
	// forgotten says that the servers no longer have it.
	forgotten bool
	// succeeded says that its successor has come to this node.
	succeeded bool
}

// Stats is what agent-info shows of a client.
type Stats struct {
	HeartbeatTTL  time.Duration
	LastHeartbeat time.Time
	Allocations   int
}

// New restores the client from its state directory and starts it. It does not
// wait for a server.
func New(config Config) (_ *Client, err error) {
	config = config.withDefaults()
	if config.StateDir == "" || config.AllocDir == "" || config.Servers == nil {
		return nil, errors.New("a client needs a state directory, an allocation directory and servers")
	}
	if config.AllocDir, err = filepath.Abs(config.AllocDir); err != nil {
		return nil, err
	}
	c := &Client{
		config: config, logger: config.Logger,
		allocs: map[string]*local{}, collected: map[string]bool{}, collectSoon: notify.New(),
		lease:   lease{renewSoon: notify.New(), registered: make(chan struct{})},
		reports: reports{pending: map[string]model.Observation{}, added: notify.New()},

		censusGauges: usage.Gauges{LongestSpan: censusSpan},
	}
	if c.store, err = store.Open(config.StateDir, !config.Dev); err != nil {
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if err := c.restore(); err != nil {
		c.Shutdown()
		return nil, err
	}
	for _, alloc := range c.allocs {
		c.work.Go(func() { alloc.Run(c.ctx) })
	}
	for _, provider := range c.node.Providers {
		if provider.Run != nil {
			c.work.Go(func() { provider.Run(c.ctx) })
		}
	}
	for _, loop := range []func(){c.keepLease, c.followAssignments, c.sendReports, c.collectGarbage, c.watchDrivers} {
		c.work.Go(loop)
	}
	return c, nil
}

func (c *Client) restore() (err error) {
	config, proposedID := c.config, ""
	if config.UseHostUUID {
		proposedID = fingerprint.HostUUID()
	}
	if c.credentials, err = c.store.Identity(proposedID); err != nil {
		return err
	}
	if err := allocdir.MakeParent(config.AllocDir); err != nil {
		return fmt.Errorf("making the allocation directory: %w", err)
	}
	if err := c.loadNotes(); err != nil {
		return err
	}
	if err := c.measure(); err != nil {
		return err
	}
	c.node = &runner.Node{
		Store: c.store, AllocDir: config.AllocDir, Region: config.Region, Drivers: map[string]driver.Driver{},
		Facts: c.facts.Load, HostEnv: taskenv.Inherit(os.Environ(), config.EnvDenylist),
		MaxKillTimeout: config.MaxKillTimeout, UserDenylist: config.UserDenylist, UserCheckedDrivers: config.UserCheckedDrivers,
		Report: c.reports.add, FetchDisk: config.FetchDisk, Logger: c.logger,
	}
	for _, d := range config.Drivers {
		c.node.Drivers[d.Name()] = d
	}
	if err := c.makeProviders(); err != nil {
		return err
	}
	runners, err := runner.Restore(c.node)
	for id, r := range runners {
		c.allocs[id] = &local{Runner: r}
		if summary := r.Summary(); summary.ReleasedAt.IsZero() {
			c.lease.askFirst = c.lease.askFirst || summary.Alloc.LostAfter() > 0
		}
	}
	for _, r := range runners {
		c.noteSuccessor(r.Summary().Alloc)
	}
	return err
}

// NodeID is the node's ID, which stays with its state directory.
func (c *Client) NodeID() string { return c.credentials.NodeID }

// Stats describes the client as it is now.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	count := len(c.allocs)
	c.mu.Unlock()
	c.lease.mu.Lock()
	defer c.lease.mu.Unlock()
	return Stats{HeartbeatTTL: c.lease.ttl, LastHeartbeat: c.lease.renewedAt, Allocations: count}
}

// Shutdown stops the client and leaves its tasks running. It may be called again.
func (c *Client) Shutdown() {
	c.halt()
	if err := c.store.Close(); err != nil {
		c.logger.Error("cannot close the client's state", "error", err)
	}
}

func (c *Client) halt() {
	c.cancel()
	c.work.Wait()
}

// DestroyAll stops every allocation, removes all that it left, and shuts the
// client down. Tasks that still run when ctx ends are killed.
func (c *Client) DestroyAll(ctx context.Context) (err error) {
	defer c.Shutdown()
	c.mu.Lock()
	c.closing = true
	c.mu.Unlock()
	for _, r := range c.runners() {
		r.Dismiss()
	}
	for _, r := range c.runners() {
		select {
		case <-r.Done():
		case <-ctx.Done():
		}
	}
	c.halt()
	for _, r := range c.runners() {
		err = errors.Join(err, r.Remove(context.WithoutCancel(ctx)))
	}
	return err
}

func (c *Client) runners() (all []*runner.Runner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, alloc := range c.allocs {
		all = append(all, alloc.Runner)
	}
	return all
}
