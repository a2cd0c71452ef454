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
	"golang.org/x/time/rate"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/client/runner"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/client/usage"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// Client is one node.
type Client struct {
	config      Config
	logger      hclog.Logger
	store       *store.Store
	credentials rpc.NodeCredentials
	node        *runner.Node

	// ctx ends, and work is waited for, when the client shuts down.
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	state   *nodeState
	allocs  *allocTable
	lease   *lease
	reports *reportQueue
	gc      *collector

	gauges usage.Gauges
	// metricsGauges are separate, so that their rates cover the time between two scrapes.
	metricsGauges usage.Gauges
	execSessions  atomic.Int64

	// reinstating makes repeated requests of a rollback take turns.
	reinstating sync.Mutex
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
	c := &Client{config: config, logger: config.Logger, metricsGauges: usage.Gauges{LongestSpan: metricsSpan}}
	if c.store, err = store.Open(config.StateDir, !config.Dev); err != nil {
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if err := c.restore(); err != nil {
		c.Shutdown()
		return nil, err
	}
	for _, r := range c.allocs.runners() {
		c.run(r)
	}
	for _, provider := range c.node.Providers {
		if provider.Run != nil {
			c.work.Go(func() { runProvider(c, provider) })
		}
	}
	c.work.Go(func() { c.lease.keep(c.ctx) })
	c.work.Go(c.followAssignments)
	c.work.Go(func() {
		if c.await(c.allocs.complete) {
			c.node.EndUnclaimed(c.ctx)
		}
	})
	if config.Inherited != nil {
		c.work.Go(func() { awaitAdoption(c) })
	}
	c.work.Go(c.sendReports)
	c.work.Go(func() { c.gc.run(c.ctx) })
	c.work.Go(func() { watchDrivers(c) })
	return c, nil
}

func (c *Client) run(r *runner.Runner) { c.work.Go(func() { r.Run(c.ctx) }) }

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
	c.state = &nodeState{config: &c.config, store: c.store, factEdits: map[string]func(*model.NodeFacts){}}
	if err := c.state.loadRecord(); err != nil {
		return err
	}
	if err := c.state.measure(c.ctx, c.NodeID()); err != nil {
		return err
	}
	c.reports = &reportQueue{pending: map[string]model.Observation{}, added: notify.New()}
	c.node = &runner.Node{
		Store: c.store, AllocDir: config.AllocDir, Region: config.Region, Drivers: map[string]driver.Driver{},
		Facts: c.state.facts.Load, HostEnv: taskenv.Inherit(os.Environ(), config.EnvDenylist),
		MaxKillTimeout: config.MaxKillTimeout, UserDenylist: config.UserDenylist, UserCheckedDrivers: config.UserCheckedDrivers,
		Report: c.reports.add, FetchDisk: config.FetchDisk, Logger: c.logger, Boot: currentBoot(config.BootID),
	}
	for _, d := range config.Drivers {
		c.node.Drivers[d.Name()] = d
	}
	c.allocs = &allocTable{
		node: c.node, run: c.run, reports: c.reports, logger: c.logger, collectSoon: notify.New(),
		byID: map[string]*localAlloc{}, collected: map[string]ending{}, complete: make(chan struct{}),
	}
	c.allocs.setRollback(c.state.record().RollingBack)
	c.node.Allocs = c.allocs.summaries
	c.gc = &collector{config: &c.config, allocs: c.allocs, logger: c.logger}
	c.lease = &lease{
		config: &c.config, credentials: c.credentials, state: c.state, allocs: c.allocs, reports: c.reports, logger: c.logger,
		renewSoon: notify.New(), registered: make(chan struct{}), warnedOfCluster: rate.Sometimes{Interval: time.Minute},
	}
	c.lease.serverACLs.Store(c.state.record().ServerACLs)
	if err := makeProviders(c); err != nil {
		return err
	}
	if err := inherit(c); err != nil {
		return fmt.Errorf("adopting what upstream's client left: %w", err)
	}
	runners, err := runner.Restore(c.ctx, c.node)
	c.allocs.restore(runners)
	for _, r := range runners {
		if summary := r.Summary(); summary.ReleasedAt.IsZero() {
			c.lease.heartbeatFirst = c.lease.heartbeatFirst || summary.Alloc.LostAfter() > 0
		}
	}
	return err
}

// NodeID is the node's ID, which stays with its state directory.
func (c *Client) NodeID() string { return c.credentials.NodeID }

// Stats describes the client as it is now.
func (c *Client) Stats() Stats {
	count := c.allocs.count()
	c.lease.mu.Lock()
	defer c.lease.mu.Unlock()
	return Stats{HeartbeatTTL: c.lease.ttl, LastHeartbeat: c.lease.renewedAt, Allocations: count}
}

// Shutdown stops the client and leaves its tasks running. It may be called again.
func (c *Client) Shutdown() {
	c.stopWork()
	if err := c.store.Close(); err != nil {
		c.logger.Error("cannot close the client's state", "error", err)
	}
}

func (c *Client) stopWork() {
	c.cancel()
	c.work.Wait()
}

// DestroyAll stops every allocation, removes all that it left, and shuts the
// client down. Tasks that still run when ctx ends are killed.
func (c *Client) DestroyAll(ctx context.Context) (err error) {
	defer c.Shutdown()
	c.allocs.close()
	for _, r := range c.allocs.runners() {
		r.Dismiss()
	}
	for _, r := range c.allocs.runners() {
		select {
		case <-r.Done():
		case <-ctx.Done():
		}
	}
	c.stopWork()
	for _, r := range c.allocs.runners() {
		err = errors.Join(err, r.Remove(context.WithoutCancel(ctx)))
	}
	return err
}
