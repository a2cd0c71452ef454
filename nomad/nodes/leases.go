package nodes

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover/model"
)

const (
	leaseCheckInterval = 250 * time.Millisecond
	// leaderStall is how late a check must be to show that the leader itself
	// was not running, and so could not have heard any heartbeat.
	leaderStall = 2 * time.Second
)

// HeartbeatConfig says how soon a node that sends no heartbeat counts as down.
type HeartbeatConfig struct {
	// MinTTL grows with the cluster so that heartbeats stay below MaxPerSecond.
	MinTTL       time.Duration
	MaxPerSecond float64
	// Grace is allowed on top of the TTL.
	Grace time.Duration
	// FailoverTTL is how long nodes have to find a new leader.
	FailoverTTL time.Duration
}

// leases holds, on the leader, the deadline of each ready node's next heartbeat.
type leases struct {
	config HeartbeatConfig

	mu        sync.Mutex
	deadlines map[string]time.Time
	checked   time.Time
}

func newLeases(config HeartbeatConfig, nodes []*model.Node) *leases {
	l := &leases{config: config, deadlines: map[string]time.Time{}, checked: time.Now()}
	for _, node := range nodes {
		if node.Ready() && !node.Unswapped {
			l.deadlines[node.ID] = l.checked.Add(max(config.FailoverTTL, config.MinTTL+config.Grace))
		}
	}
	return l
}

// renew returns the time within which the node's next heartbeat is due.
func (l *leases) renew(nodeID string, now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Clients heartbeat about twice per TTL.
	ttl := max(l.config.MinTTL, time.Duration(2*float64(len(l.deadlines))/l.config.MaxPerSecond*float64(time.Second)))
	l.deadlines[nodeID] = now.Add(ttl + l.config.Grace)
	return ttl
}

// overdue returns the nodes whose lease has run out.
func (l *leases) overdue(now time.Time) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	gap := now.Sub(l.checked)
	l.checked = now
	var ids []string
	for id, deadline := range l.deadlines {
		if gap > leaderStall {
			l.deadlines[id] = deadline.Add(gap)
		} else if now.After(deadline) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// forget drops the leases of those nodes that are still overdue.
func (l *leases) forget(ids []string, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		if now.After(l.deadlines[id]) {
			delete(l.deadlines, id)
		}
	}
}

func (s *Service) expireNodes(ctx context.Context, leases *leases) {
	ticker := time.NewTicker(leaseCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		now := time.Now()
		ids := leases.overdue(now)
		if len(ids) == 0 {
			continue
		}
		s.core.Logger().Warn("nodes missed their heartbeat", "nodes", ids)
		if _, err := s.core.Apply(&model.ExpireNodes{NodeIDs: ids}); err != nil {
			s.core.Logger().Error("cannot mark nodes as down", "error", err)
			continue
		}
		leases.forget(ids, now)
	}
}
