package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

// inspectionTime is how long restored runners get to find out what became of
// their tasks, before a node that was missed says that it is back.
const inspectionTime = time.Second

// lease is the node's standing with the servers.
type lease struct {
	renewSoon notify.Chan
	// registered is closed after the first registration.
	registered chan struct{}
	// serverACLs is apart from the notes, since it must change even if they cannot be saved.
	serverACLs atomic.Bool

	// Only keepLease uses these. askFirst has it start with a heartbeat, to
	// learn whether the node was missed while the agent was down.
	askFirst bool
	missed   bool
	servers  []string
	warnedAt time.Time

	mu sync.Mutex
	// current says that the servers have the node's present facts.
	current bool
	// tried, if set, is closed after the next attempt to register.
	tried      chan struct{}
	ttl        time.Duration
	renewedAt  time.Time
	failure    error
	ineligible bool
}

// Healthy returns nil while the node holds a lease.
func (c *Client) Healthy() error {
	l := &c.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	problem := "missed heartbeat"
	if l.renewedAt.IsZero() {
		problem = "not registered with a server yet"
	} else if time.Since(l.renewedAt) <= l.ttl {
		return nil
	}
	if l.failure != nil {
		return fmt.Errorf("%s: %w", problem, l.failure)
	}
	return errors.New(problem)
}

// registerSoon returns a channel that is closed when that has been tried.
func (l *lease) registerSoon() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current = false; l.tried == nil {
		l.tried = make(chan struct{})
	}
	l.renewSoon.Notify()
	return l.tried
}

func (c *Client) keepLease() {
	if c.lease.askFirst {
		ctx, cancel := context.WithTimeout(c.ctx, maxRetry)
		_, err := c.config.Servers.Heartbeat(ctx, c.credentials)
		c.lease.missed = model.KindOf(err) == model.Unregistered
		cancel()
	}
	if c.lease.missed {
		retry.Sleep(c.ctx, inspectionTime)
	}
	backoff := serverBackoff
	for wait := time.Duration(0); retry.SleepOr(c.ctx, wait, c.lease.renewSoon); {
		began := time.Now()
		granted, err := c.renew()
		switch {
		case c.ctx.Err() != nil:
		case err == nil:
			backoff.Reset()
			wait = retry.Jitter(max(granted.TTL/2, firstRetry))
			c.renewed(granted)
		default:
			wait = backoff.Next()
			c.noteSilence(began, err)
		}
	}
}

// renew sends a heartbeat, or registers if the servers need that.
func (c *Client) renew() (granted *model.Lease, err error) {
	l := &c.lease
	l.mu.Lock()
	current, tried, timeout := l.current, l.tried, rpcTimeout
	if l.current, l.tried = true, nil; l.ttl > 0 {
		timeout = min(timeout, max(l.ttl/3, time.Second))
	}
	l.mu.Unlock()

	if current {
		ctx, cancel := context.WithTimeout(c.ctx, timeout)
		granted, err = c.config.Servers.Heartbeat(ctx, c.credentials)
		cancel()
		if model.KindOf(err) == model.Unregistered {
			current, l.missed = false, true
		}
	}
	if !current {
		granted, err = c.register()
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure = err; err == nil {
		l.ttl, l.renewedAt, l.ineligible = granted.TTL, time.Now(), granted.Ineligible
	} else if !current {
		l.current = false
	}
	if tried != nil {
		close(tried)
	}
	return granted, err
}

// register first reports on allocations that may have been replaced: the servers
// choose between original and replacement as soon as the node is back.
func (c *Client) register() (*model.Lease, error) {
	ctx, cancel := context.WithTimeout(c.ctx, rpcTimeout)
	defer cancel()
	news := map[string]model.Observation{}
	for _, r := range c.runners() {
		alloc := r.Summary().Alloc
		if seen, unsent := c.reports.unsent(alloc.ID); unsent && alloc.LostAfter() > 0 {
			news[alloc.ID] = seen
		}
	}
	if len(news) > 0 {
		err := c.config.Servers.ReportAllocs(ctx, &model.StatusReport{NodeCredentials: c.credentials, Allocs: news})
		if err != nil && model.KindOf(err) != model.Unregistered {
			return nil, err
		}
	}
	return c.config.Servers.RegisterNode(ctx, &model.Registration{Secret: c.credentials.Secret, Region: c.config.Region, Facts: c.Facts()})
}

func (c *Client) renewed(granted *model.Lease) {
	l := &c.lease
	// This comes before the first allocation can.
	c.followServerACLs(granted.ACLs)
	select {
	case <-l.registered:
	default:
		c.logger.Info("node registration complete", "node_id", c.NodeID())
		close(l.registered)
	}
	if !slices.Equal(granted.Servers, l.servers) {
		l.servers = granted.Servers
		c.config.OnServers(slices.Clone(granted.Servers))
	}
	if l.missed {
		l.missed = false
		for _, r := range c.runners() {
			r.Reconnected()
		}
	}
	c.setSilence(time.Time{})
}

// noteSilence dates a silence from its first failure, even if that was before
// the agent restarted.
func (c *Client) noteSilence(began time.Time, cause error) {
	c.mu.Lock()
	since := c.silentSince
	c.mu.Unlock()
	since = cmp.Or(since, c.readNotes().SilentSince, began)
	c.setSilence(since)
	// A server that is just starting is not worth a warning.
	if time.Since(since) >= time.Second && time.Since(c.lease.warnedAt) >= time.Minute {
		c.lease.warnedAt = time.Now()
		c.logger.Warn("cannot renew the node's lease with the servers", "error", cause)
	}
}

func (c *Client) setSilence(since time.Time) {
	c.mu.Lock()
	if !c.silentSince.Equal(since) {
		c.silentSince = since
		for _, alloc := range c.allocs {
			alloc.SetSilence(since)
		}
	}
	// With nothing to stop, the moment is not worth a write.
	worthSaving := since.IsZero() || len(c.allocs) > 0
	c.mu.Unlock()
	if !c.readNotes().SilentSince.Equal(since) && worthSaving {
		if err := c.editNotes(func(n *notes) { n.SilentSince = since }); err != nil {
			c.logger.Error("cannot save the state of the node's lease", "error", err)
		}
	}
}
