package consensus

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/nomad/rpc"
)

// leaderTracker publishes where requests should go.
type leaderTracker struct {
	mu      sync.Mutex
	now     rpc.Leadership
	changed chan struct{}
}

func (t *leaderTracker) publish(local bool, address string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changed != nil {
		close(t.changed)
	}
	t.changed = make(chan struct{})
	t.now = rpc.Leadership{Local: local, Address: address, Changed: t.changed}
}

// Leadership says where the leader is.
func (r *Replica) Leadership() rpc.Leadership {
	r.leader.mu.Lock()
	defer r.leader.mu.Unlock()
	return r.leader.now
}

// LeadFunc is the work of one term as leader. It is called with the state up
// to date, calls ready once it can take requests, and returns when ctx ends.
// If it returns sooner, it is called again.
type LeadFunc func(ctx context.Context, ready func()) error

// Lead runs lead, in the background, during each term that this server leads.
func (r *Replica) Lead(lead LeadFunc) {
	// Raft drops observations when the channel is full, so each is only a hint
	// to look again.
	hints := make(chan raft.Observation, 1)
	r.raft.RegisterObserver(raft.NewObserver(hints, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.LeaderObservation, raft.RaftState:
			return true
		}
		return false
	}))

	r.running.Go(func() {
		var ledTerm uint64
		resign := func() {}
		defer func() { resign() }()
		for {
			address, id := r.raft.LeaderWithID()
			leading, term := id == raft.ServerID(r.id), r.raft.CurrentTerm()
			if !leading || term != ledTerm {
				resign()
				resign, ledTerm = func() {}, 0
				if leading {
					resign, ledTerm = r.startTerm(lead), term
				} else {
					r.leader.publish(false, string(address))
				}
			}
			select {
			case <-hints:
			case <-r.ctx.Done():
				return
			}
		}
	})
}

func (r *Replica) startTerm(lead LeadFunc) (resign func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var term sync.WaitGroup
	r.leader.publish(false, "")
	term.Go(func() {
		for ctx.Err() == nil {
			err := r.raft.Barrier(enqueueTimeout).Error()
			if err == nil {
				err = lead(ctx, func() { r.leader.publish(true, "") })
			}
			r.leader.publish(false, "")
			if err != nil && ctx.Err() == nil {
				r.logger.Error("cannot act as leader", "error", err)
				select {
				case <-time.After(time.Second):
				case <-ctx.Done():
				}
			}
		}
	})
	return func() {
		cancel()
		term.Wait()
	}
}
