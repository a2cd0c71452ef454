// Package election turns upstream's servers into one cluster of Drover, as each is restarted with the new binary.
//
// A swapped server waits, and asks the others what upstream left them. Once upstream can have no quorum, the one with the
// most up-to-date log bids. Each of the others pledges itself to it, on disk, and is freed only by the bidder's own word
// that it gave up. With enough pledges the bidder records the Seed, and gives raft its state. Whoever hears of the Seed joins.
package election

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/state"
)

// pause is between two looks at anything that gives no notice of a change.
const pause = 500 * time.Millisecond

// Replica is the server's part in raft and gossip, as consensus.Heir has it.
type Replica interface {
	Enroll(cluster string, gossipKeys [][]byte) error
	Seed(view *state.View, term, index uint64, voters []raft.Server) error
	Campaign() error
	HasState() bool
	Secured() bool
	Keys() [][]byte
	Status() *consensus.Status
	LeaderAddress() string
	Peers() []raft.Server
	Members() []consensus.Member
	Join(gossipAddresses []string) (int, error)
}

// CallFunc has the server at an RPC address Answer, once each has proved itself to the other.
type CallFunc func(ctx context.Context, address string, own *Status) (*Status, error)

// Election is one server's part in a takeover, for as long as that server lives.
type Election struct {
	serverDir, dir, address string
	logger                  hclog.Logger
	// state is nil if upstream's was not read.
	state *state.Store
	// saved is the record, for those who must not wait for mu.
	saved atomic.Pointer[record]
	// enrolled is closed once the server has a cluster.
	enrolled chan struct{}
	fatal    chan error
	changed  notify.Chan

	// These are set by Start.
	replica Replica
	call    CallFunc
	ctx     context.Context
	running sync.WaitGroup

	mu     sync.Mutex
	record record
	peers  map[string]*peer
	// bidding is set from before this server asks for a pledge, until it has seeded or given up.
	bidding bool
	// pledges counts those that this server gave, so that a bidder's old word cannot undo a new one.
	pledges int
	closed  bool
}

// Config describes the server.
type Config struct {
	// Address is the RPC address that it advertises.
	ServerDir, Address string
	Upstream           Upstream
	// Dial is for calls before the server exists.
	Dial   func(secrets [][]byte) (call CallFunc, hangUp func())
	Logger hclog.Logger
}

// Open returns nil for a server that never was upstream's. Otherwise Start must follow.
func Open(config Config) (*Election, error) {
	r, store, err := resume(config)
	if r == nil || err != nil {
		return nil, err
	}
	e := &Election{
		serverDir: config.ServerDir, dir: filepath.Join(config.ServerDir, ownDir), address: config.Address, logger: config.Logger,
		state: store, record: *r, peers: map[string]*peer{},
		enrolled: make(chan struct{}), fatal: make(chan error, 1), changed: notify.New(),
	}
	e.saved.Store(r)
	return e, nil
}

// Configure has raft live beside upstream's files, under upstream's ID. It returns the store to start with. Until
// there is a cluster that has upstream's last state as this server knows it, for checking tokens and for stale reads.
func (e *Election) Configure(config *consensus.Config) *state.Store {
	config.Dir = e.dir
	config.Takeover = &consensus.Takeover{
		ServerID: e.record.Log.ServerID, ServerDir: e.serverDir,
		Secrets: func() [][]byte { return e.saved.Load().secrets() }, Over: func() bool { return e.saved.Load().over() },
	}
	if e.state == nil {
		return state.New()
	}
	return e.state
}

// Start runs the election in the background. It must come before Answer. What it returns ends it.
func (e *Election) Start(replica Replica, call CallFunc) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ctx, e.replica, e.call = ctx, replica, call
	if e.record.Seed != nil {
		e.enroll(nil)
	}
	e.watch(e.deciding().all()...)
	e.running.Go(e.run)
	return func() {
		e.mu.Lock()
		e.closed = true
		e.mu.Unlock()
		cancel()
		e.running.Wait()
	}
}

// Check gives the others a moment to answer, so that a server which must not join says so before its agent adopts any task.
func (e *Election) Check() error {
	asked := make(chan struct{})
	e.mu.Lock()
	ids := slices.Collect(maps.Keys(e.peers))
	e.mu.Unlock()
	e.running.Go(func() {
		e.askAll(ids)
		close(asked)
	})
	select {
	case <-asked:
	case <-e.enrolled:
	case <-time.After(2 * pause):
	}
	select {
	case err := <-e.fatal:
		return err
	default:
		return nil
	}
}

// Enrolled is closed once this server belongs to Drover's cluster. Until then it must seek no other, nor be advertised.
func (e *Election) Enrolled() <-chan struct{} { return e.enrolled }

// Fatal yields the reason why this server must not go on.
func (e *Election) Fatal() <-chan error { return e.fatal }

func (e *Election) fail(err error) {
	select {
	case e.fatal <- err:
	default:
	}
}

// update changes the record, on disk first. The caller holds mu, as for each method that neither locks it nor calls a peer.
func (e *Election) update(change func(*record)) (saved bool) {
	next := e.record
	change(&next)
	if err := next.save(e.dir); err != nil {
		// The file may have been replaced all the same, so this server's word no longer counts.
		e.closed = true
		e.fail(fmt.Errorf("recording the takeover: %w", err))
		return false
	}
	e.record = next
	e.saved.Store(&next)
	e.changed.Notify()
	return true
}

func (e *Election) enroll(gossipKeys [][]byte) {
	if err := e.replica.Enroll(e.record.Seed.Cluster, gossipKeys); err != nil {
		e.fail(fmt.Errorf("joining the cluster that took over: %w", err))
		return
	}
	close(e.enrolled)
}

func (e *Election) run() {
	var reported string
	for done := false; !done; done = !retry.SleepOr(e.ctx, pause, e.changed) || e.noteProgress() {
		e.bid()
		if err := e.seed(); err != nil {
			e.fail(fmt.Errorf("seeding raft with upstream's state: %w", err))
			return
		}
		if waiting := e.Progress().Waiting; waiting != reported && waiting != "" {
			reported = waiting
			e.logger.Warn("this server is waiting to take over from upstream", "for", waiting)
		}
	}
}

// swapped has the logs of this server and of those that answer and wait like it.
func (e *Election) swapped() map[string]*Log {
	own := e.record.Log
	logs := map[string]*Log{own.ServerID: &own}
	for id, p := range e.peers {
		if p.status != nil && p.status.Seed == nil {
			logs[id] = &p.status.Log
		}
	}
	return logs
}

// deciding is the log whose lists of servers count: the seed's, or else the most up to date.
func (e *Election) deciding() *Log {
	if e.record.Seed != nil {
		return &e.record.Seed.Log
	}
	return slices.MaxFunc(slices.Collect(maps.Values(e.swapped())), (*Log).compare)
}

// bid records the Seed if this server is the one to, and enough others pledge themselves.
func (e *Election) bid() {
	e.mu.Lock()
	own, swapped := e.record.Log, e.swapped()
	bids := e.record.Seed == nil && e.record.Pledge == "" && e.deciding().ServerID == own.ServerID && own.lacks(swapped) == ""
	e.bidding = bids
	e.mu.Unlock()
	if !bids {
		return
	}
	answers := e.askAll(slices.Collect(maps.Keys(swapped)))

	e.mu.Lock()
	defer e.mu.Unlock()
	e.bidding = false
	pledged, founders := map[string]*Log{own.ServerID: &own}, []Server{{ID: own.ServerID, Address: e.address, Voter: true}}
	for _, answer := range answers {
		if answer.Pledged {
			pledged[answer.Log.ServerID] = &answer.Log
			founders = append(founders, Server{ID: answer.Log.ServerID, Address: answer.Address, Voter: true})
		}
	}
	if e.closed || e.record.Seed != nil || own.lacks(pledged) != "" {
		return
	}
	if e.update(func(r *record) { r.Seed = &Seed{Cluster: model.DeriveID(rand.Text()), Log: own, Founders: founders} }) {
		e.enroll(nil)
	}
}

// seed gives raft upstream's state, if this server was chosen to and has not yet.
func (e *Election) seed() error {
	e.mu.Lock()
	r := e.record
	e.mu.Unlock()
	if r.Seed == nil || r.Settled || r.Seed.Log.ServerID != r.Log.ServerID || e.replica.HasState() {
		return nil
	} else if e.state == nil {
		return fmt.Errorf("upstream's files in %s are gone; put them back", e.serverDir)
	}
	var voters []raft.Server
	var ids []string
	for _, founder := range r.Seed.Founders {
		voters, ids = append(voters, raft.Server{ID: raft.ServerID(founder.ID), Address: raft.ServerAddress(founder.Address)}), append(ids, founder.ID)
	}
	// They vote only once they have heard of the Seed.
	var telling sync.WaitGroup
	telling.Go(func() { e.askAll(ids) })
	err := e.replica.Seed(e.state.View(), r.Log.End.Term, r.Log.End.Index, voters)
	telling.Wait()
	if err == nil {
		e.logger.Info("took over upstream's state", "index", r.Log.End.Index, "term", r.Log.End.Term, "servers", len(voters))
		err = e.replica.Campaign()
	}
	if errors.Is(err, raft.ErrRaftShutdown) {
		return nil
	}
	return err
}
