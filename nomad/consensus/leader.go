package consensus

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// retryPause keeps a loop that fails or waits from spinning.
const retryPause = 250 * time.Millisecond

// leaderTracker publishes where requests should go.
type leaderTracker struct {
	mu      sync.Mutex
	now     rpc.Leadership
	changed chan struct{}
	// transfers counts the handovers under way. Raft refuses writes during one, so
	// requests wait as they do during an election.
	transfers int
}

func (t *leaderTracker) publish(local bool, address string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.now = rpc.Leadership{Local: local, Address: address}
	t.wake()
}

func (t *leaderTracker) addTransfers(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.transfers += n
	t.wake()
}

func (t *leaderTracker) wake() {
	if t.changed != nil {
		close(t.changed)
	}
	t.changed = make(chan struct{})
}

// Leadership says where the leader is.
func (r *Replica) Leadership() rpc.Leadership {
	t := &r.leader
	t.mu.Lock()
	defer t.mu.Unlock()
	// Raft knows first that it has stepped down, and a change is then on its way.
	local := t.now.Local && t.transfers == 0 && r.raft.State() == raft.Leader
	return rpc.Leadership{Local: local, Address: t.now.Address, Changed: t.changed}
}

// LeadFunc is the work of one term as leader. It is called with the state up
// to date, calls ready once it can take requests, and returns when ctx ends.
// If it returns sooner, it is called again.
type LeadFunc func(ctx context.Context, ready func()) error

// Lead runs lead, in the background, during each term that this server leads.
// A new server first waits for those with which it forms its cluster.
func (r *Replica) Lead(lead LeadFunc) {
	r.running.Go(func() { formCluster(r) })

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
		var led uint64
		resign := func() {}
		defer func() { resign() }()
		for {
			address, id := r.raft.LeaderWithID()
			leading, term := id == raft.ServerID(r.ID()), r.raft.CurrentTerm()
			if !leading || term != led {
				resign()
				resign, led = func() {}, 0
				if leading {
					resign, led = startTerm(r, lead), term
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

func startTerm(r *Replica, lead LeadFunc) (resign func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var term sync.WaitGroup
	r.leader.publish(false, "")
	term.Go(func() {
		for ctx.Err() == nil {
			err := actAsLeader(ctx, r, lead)
			if err == nil || ctx.Err() != nil {
				continue
			}
			if !errors.Is(err, model.ErrNoLeader) && !errors.Is(err, raft.ErrLeadershipLost) {
				r.logger.Error("cannot act as leader", "error", err)
			}
			retry.Sleep(ctx, retryPause)
		}
	})
	return func() {
		cancel()
		term.Wait()
	}
}

func actAsLeader(ctx context.Context, r *Replica, lead LeadFunc) error {
	number := r.raft.CurrentTerm()
	if err := r.Barrier(); err != nil {
		return err
	}
	r.confirmer.term.Store(&ledTerm{number: number, ctx: ctx})
	// Clients learn the servers' addresses from raft, so this comes before any request.
	if self, listed := r.peer(r.ID()); listed && self.Address != r.transport.LocalAddr() {
		if err := r.addPeer(self.ID, r.transport.LocalAddr()); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	pilot := newPilot(r)
	var piloting sync.WaitGroup
	defer func() {
		r.leader.publish(false, "")
		r.pilot.Store(nil)
		cancel()
		piloting.Wait()
	}()
	return lead(ctx, func() {
		// Before any request, so that a new cluster never writes an old format, and is
		// closed to strangers by the time that it has a token.
		pilot.raiseVersion(ctx)
		pilot.sealer.seal(ctx)
		r.pilot.Store(pilot)
		piloting.Go(func() { pilot.run(ctx) })
		r.leader.publish(true, "")
	})
}

// Barrier returns once the store holds all that was committed before the call.
// It works only on the leader, and proves that it still is one.
func (r *Replica) Barrier() error {
	return r.request(func() raft.Future { return r.raft.Barrier(enqueueTimeout) })()
}
