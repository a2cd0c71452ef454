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

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"

	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// inspectionTime is how long restored runners get to find out what became of
// their tasks, before a node that was missed says that it is back.
const inspectionTime = time.Second

// lease registers the node with the servers, and keeps it registered by heartbeats.
type lease struct {
	config      *Config
	credentials rpc.NodeCredentials
	state       *nodeState
	allocs      *allocTable
	reports     *reportQueue
	logger      hclog.Logger

	renewSoon notify.Chan
	// registered is closed after the first registration.
	registered chan struct{}
	// serverACLs is kept outside the nodeRecord too, since it must change even if that cannot be saved.
	serverACLs atomic.Bool

	// Only keep uses these. heartbeatFirst makes it start with a heartbeat, to learn whether
	// the servers marked the node as missing while the agent was down.
	heartbeatFirst  bool
	missed          bool
	servers         []string
	warnedAt        time.Time
	warnedOfCluster rate.Sometimes
	nodeIndex       uint64
	// heardAt is when the last good heartbeat was sent, and failingSince when the first bad one was.
	heardAt, failingSince time.Time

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
	l := c.lease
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

func (l *lease) keep(ctx context.Context) {
	if l.heartbeatFirst {
		ctx, cancel := context.WithTimeout(ctx, maxRetry)
		_, err := l.config.Servers.Heartbeat(ctx, l.credentials)
		l.missed = model.KindOf(err) == model.Unregistered
		cancel()
	}
	if l.missed {
		retry.Sleep(ctx, inspectionTime)
	}
	backoff := serverBackoff
	for wait := time.Duration(0); retry.SleepOr(ctx, wait, l.renewSoon); {
		began := time.Now()
		granted, err := l.renew(ctx)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			backoff.Reset()
			wait = retry.Jitter(max(granted.TTL/2, firstRetry))
			l.renewed(granted, began)
		default:
			wait = backoff.Next()
			l.noteSilence(began, err)
		}
	}
}

// renew sends a heartbeat, or registers if the servers need that.
func (l *lease) renew(ctx context.Context) (granted *rpc.Lease, err error) {
	l.mu.Lock()
	current, tried, timeout := l.current, l.tried, rpcTimeout
	if l.current, l.tried = true, nil; l.ttl > 0 {
		timeout = min(timeout, max(l.ttl/3, time.Second))
	}
	l.mu.Unlock()

	if current {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		granted, err = l.config.Servers.Heartbeat(ctx, l.credentials)
		cancel()
		if model.KindOf(err) == model.Unregistered {
			current, l.missed = false, true
		} else if err == nil && granted.NodeIndex != 0 && granted.NodeIndex < l.nodeIndex {
			current = false
		}
	}
	if !current {
		granted, err = l.register(ctx)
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
func (l *lease) register(ctx context.Context) (*rpc.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, rpcTimeout)
	defer cancel()
	unsentReports := map[string]model.Observation{}
	for _, r := range l.allocs.runners() {
		alloc := r.Summary().Alloc
		if seen, unsent := l.reports.unsent(alloc.ID); unsent && alloc.LostAfter() > 0 {
			unsentReports[alloc.ID] = seen
		}
	}
	if len(unsentReports) > 0 {
		err := l.config.Servers.ReportAllocs(ctx, l.allocs.statusReport(l.credentials, unsentReports))
		if err != nil && model.KindOf(err) != model.Unregistered {
			return nil, err
		}
	}
	registration := &rpc.Registration{Secret: l.credentials.Secret, Region: l.config.Region, Facts: *l.state.facts.Load()}
	// A node with no tasks to lose joins any cluster.
	if l.allocs.node.HasUnclaimed() || l.allocs.anyLive(func(*model.Allocation) bool { return true }) {
		registration.ClusterID = l.state.store.ClusterID()
	}
	granted, err := l.config.Servers.RegisterNode(ctx, registration)
	switch kind := model.KindOf(err); {
	case kind == model.Conflict && registration.ClusterID != "":
		err = fmt.Errorf("%w, so it keeps its tasks and does not join them. If the servers have lost their data, restore a snapshot. "+
			"To join them as they are, which stops those tasks, delete %s", err, l.state.store.ClusterFile())
		l.warnedOfCluster.Do(func() { l.logger.Error("the servers are of another cluster", "error", err) })
	case kind == model.Denied:
		// The node has lost its secret. The servers will replace whatever it runs, and never tell it.
		l.allocs.markComplete()
	}
	return granted, err
}

func (l *lease) renewed(granted *rpc.Lease, asked time.Time) {
	// This comes before the first allocation can.
	l.followServerACLs(granted.ACLs)
	select {
	case <-l.registered:
	default:
		l.logger.Info("node registration complete", "node_id", l.credentials.NodeID)
		close(l.registered)
	}
	if !slices.Equal(granted.Servers, l.servers) {
		l.servers = granted.Servers
		l.config.OnServers(slices.Clone(granted.Servers))
	}
	if l.missed {
		l.missed = false
		for _, r := range l.allocs.runners() {
			r.Reconnected()
		}
	}
	l.heardAt, l.failingSince, l.nodeIndex = asked, time.Time{}, granted.NodeIndex
	l.allocs.setSilence(time.Time{})
	l.saveHeardAt()
}

// noteSilence has stop_on_client_after count from the last good heartbeat, as the servers
// do, even if that was before the agent restarted.
func (l *lease) noteSilence(began time.Time, cause error) {
	l.heardAt, l.failingSince = cmp.Or(l.heardAt, l.state.record().SilentSince, began), cmp.Or(l.failingSince, began)
	l.allocs.setSilence(l.heardAt)
	l.saveHeardAt()
	// A server that is just starting is not worth a warning.
	if time.Since(l.failingSince) >= time.Second && time.Since(l.warnedAt) >= time.Minute {
		l.warnedAt = time.Now()
		l.logger.Warn("cannot renew the node's lease with the servers", "error", cause)
	}
}

func (l *lease) saveHeardAt() {
	// With nothing to stop, the time is not worth a write at each heartbeat.
	var since time.Time
	if l.allocs.anyLive(func(alloc *model.Allocation) bool { return alloc.Group().Disconnect.StopOnClientAfter > 0 }) {
		since = l.heardAt
	}
	if !l.state.record().SilentSince.Equal(since) {
		if err := l.state.editRecord(func(n *nodeRecord) { n.SilentSince = since }); err != nil {
			l.logger.Error("cannot save the state of the node's lease", "error", err)
		}
	}
}

func (l *lease) followServerACLs(enabled bool) {
	l.serverACLs.Store(enabled)
	if l.state.record().ServerACLs == enabled {
		return
	}
	l.logger.Info("noted the servers' ACL setting", "enabled", enabled)
	if err := l.state.editRecord(func(n *nodeRecord) { n.ServerACLs = enabled }); err != nil {
		l.logger.Error("cannot save the servers' ACL setting", "error", err)
	}
}
