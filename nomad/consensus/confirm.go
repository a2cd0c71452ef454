package consensus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/model"
)

// ledTerm is a term in which this server leads, and has applied the entries of all earlier ones.
type ledTerm struct {
	number uint64
	ctx    context.Context
}

// confirmer has one quorum check under way at a time. Callers that arrive during it share the next.
type confirmer struct {
	term atomic.Pointer[ledTerm]

	mu      sync.Mutex
	running bool
	next    *check
}

type check struct {
	done chan struct{}
	// confirmed is nil if the check has failed.
	confirmed *ledTerm
}

// ConfirmLeadership returns once a quorum has accepted this server as its leader at some time after
// the call. The store then holds every write that was acknowledged before the call. Unlike Barrier
// it writes nothing. The context that it returns ends with the term.
//
// A quorum's acceptance up to maxAge before the call does too, if there was one. With a maxAge
// above 0 the promise thus rests on clocks, and on followers' waiting before they elect another.
func (r *Replica) ConfirmLeadership(ctx context.Context, maxAge time.Duration) (term context.Context, err error) {
	c := &r.confirmer
	led := c.term.Load()
	if !led.holds(r) {
		return nil, model.ErrNoLeader
	}
	recent := func(got ack) bool { return maxAge > 0 && got.term == led.number && time.Since(got.sent) < maxAge }
	// A sole server is its own quorum.
	if r.transport.acks.fromQuorum(r, recent) {
		return led.ctx, nil
	}
	shared := c.join(r)
	select {
	case <-shared.done:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if shared.confirmed == nil {
		return nil, model.ErrNoLeader
	}
	return shared.confirmed.ctx, nil
}

func (t *ledTerm) holds(r *Replica) bool {
	return t != nil && t.ctx.Err() == nil && r.raft.State() == raft.Leader && r.raft.CurrentTerm() == t.number
}

func (c *confirmer) join(r *Replica) *check {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = &check{done: make(chan struct{})}
	}
	if !c.running {
		c.running = true
		go c.run(r)
	}
	return c.next
}

func (c *confirmer) run(r *Replica) {
	for {
		c.mu.Lock()
		current := c.next
		c.next, c.running = nil, current != nil
		c.mu.Unlock()
		if current == nil {
			return
		}
		if led := c.term.Load(); led.holds(r) && led.awaitQuorum(r) {
			current.confirmed = led
		}
		close(current.done)
	}
}

// awaitQuorum uses VerifyLeader only to have heartbeats sent at once. Its verdict counts servers
// that have no vote, and answers to calls made before it, which a paused leader may find waiting.
func (t *ledTerm) awaitQuorum(r *Replica) bool {
	acks := &r.transport.acks
	round := acks.round.Add(1)
	if r.request(r.raft.VerifyLeader)() != nil {
		return false
	}
	for {
		changed := acks.next()
		if acks.fromQuorum(r, func(got ack) bool { return got.term == t.number && got.round >= round }) {
			return true
		}
		select {
		case <-changed:
		case <-t.ctx.Done():
			return false
		}
	}
}

// ack says that a peer accepted a call of this term, made in this round of checks.
type ack struct {
	term, round uint64
	sent        time.Time
}

// acks holds the latest from each peer.
type acks struct {
	round atomic.Uint64

	mu      sync.Mutex
	latest  map[raft.ServerID]ack
	changed notify.Broadcast
}

// next returns a channel that closes when a peer has accepted a later round or term.
func (a *acks) next() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.changed.Changed()
}

func (a *acks) note(id raft.ServerID, got ack) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.latest == nil {
		a.latest = map[raft.ServerID]ack{}
	}
	if had := a.latest[id]; got.term > had.term || got.term == had.term && got.round > had.round {
		a.latest[id] = got
		a.changed.Notify()
	} else if got.term == had.term && got.sent.After(had.sent) {
		had.sent = got.sent
		a.latest[id] = had
	}
}

// fromQuorum reports whether this server and the peers whose acks count are most of the voters.
func (a *acks) fromQuorum(r *Replica, counts func(ack) bool) bool {
	voters, n := r.voters(), 0
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, voter := range voters {
		if string(voter.ID) == r.ID() || counts(a.latest[voter.ID]) {
			n++
		}
	}
	return n > len(voters)/2
}
