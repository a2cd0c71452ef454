// Package events turns the state store's commits into the event stream. Every
// server has its own broker, fed by its own copy of the state.
//
// The apply path only hands a pointer on. Subscribers pick and encode events on
// their own goroutines.
package events

import (
	"sync"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// MaxLag is how many commits a subscriber may be behind, beyond its replay.
const MaxLag = 2048

// The reasons for which a broker ends a subscription.
var (
	ErrFellBehind = model.Unavailable.Errorf("the subscriber fell more than %d writes behind, so events were lost", MaxLag)
	ErrRestored   = model.Unavailable.Errorf("the state was restored from a snapshot, so events were lost")
)

// Broker keeps the latest commits and passes new ones on. It is a state.Feed.
type Broker struct {
	keep int

	mu     sync.Mutex
	recent []*state.Commit
	// forgotten is the newest index whose events can no longer be replayed.
	forgotten   uint64
	subscribers map[*Subscription]bool
}

// NewBroker returns a broker that can replay the last keep commits.
func NewBroker(keep int) *Broker {
	return &Broker{keep: keep, subscribers: map[*Subscription]bool{}}
}

// Committed implements state.Feed.
func (b *Broker) Committed(commit *state.Commit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.recent = append(b.recent, commit); len(b.recent) > b.keep {
		b.forgotten = b.recent[0].Index
		b.recent[0], b.recent = nil, b.recent[1:]
	}
	for s := range b.subscribers {
		select {
		case s.commits <- commit:
		default:
			b.end(s, ErrFellBehind)
		}
	}
}

// Restored implements state.Feed.
func (b *Broker) Restored(index uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent, b.forgotten = nil, index
	for s := range b.subscribers {
		b.end(s, ErrRestored)
	}
}

func (b *Broker) end(s *Subscription, reason error) {
	delete(b.subscribers, s)
	s.err = reason
	close(s.commits)
}

// Subscription is one reader's place in the stream.
type Subscription struct {
	// MissedThrough, unless it is 0, is the last index that was asked for and is
	// too old to replay.
	MissedThrough uint64

	broker  *Broker
	commits chan *state.Commit
	err     error
}

// Subscribe replays the kept commits from an index on, or all of them for 0,
// and then follows every new one. Close must follow.
func (b *Broker) Subscribe(index uint64) *Subscription {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := &Subscription{broker: b, commits: make(chan *state.Commit, len(b.recent)+MaxLag)}
	if index > 0 && index <= b.forgotten {
		s.MissedThrough = b.forgotten
	}
	for _, commit := range b.recent {
		if commit.Index >= index {
			s.commits <- commit
		}
	}
	b.subscribers[s] = true
	return s
}

// Commits delivers commits in order and without a gap. Where there would be
// one, it is closed.
func (s *Subscription) Commits() <-chan *state.Commit { return s.commits }

// Err says why Commits was closed. It may be called only after that.
func (s *Subscription) Err() error { return s.err }

// Close ends the subscription.
func (s *Subscription) Close() {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	delete(s.broker.subscribers, s)
}
