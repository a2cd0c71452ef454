// Package consensus replicates the state store with hashicorp/raft, and keeps
// raft's list of servers in step with the servers that gossip has found.
package consensus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

const (
	// enqueueTimeout bounds the wait for a leader that has stopped taking writes.
	enqueueTimeout = 30 * time.Second
	// closeGrace is how long writes in flight get to finish at shutdown.
	closeGrace = 2 * time.Second
)

// Config describes one replica. Zero tuning values mean raft's defaults.
type Config struct {
	// Dir holds the log and snapshots. If empty, they are kept in memory.
	Dir string
	// BootstrapExpect is how many servers form a new cluster.
	BootstrapExpect int
	// Takeover is set for a server that was upstream's. It forms no cluster, and joins only through its Heir.
	Takeover *Takeover

	Name, Region, Datacenter string
	Layer                    raft.StreamLayer
	// Peering is that of Layer's port. Without it, servers prove nothing to each other.
	Peering *rpc.Peering
	// ACLs says that this server's configuration turns them on.
	ACLs bool
	// Ask returns the Status of the server at an RPC address.
	Ask    func(ctx context.Context, address string) (*Status, error)
	Logger hclog.Logger

	// Gossip finds the other servers. Without it, they are what Members returns;
	// without both, this server is alone.
	Gossip  *GossipConfig
	Members func() []Member

	// Multiplier stretches the timeouts of raft and gossip, for slow networks.
	Multiplier        int
	SnapshotThreshold uint64
	SnapshotInterval  time.Duration
	TrailingLogs      uint64
}

// Replica is this server's copy of the log.
type Replica struct {
	config    Config
	logger    hclog.Logger
	identity  *identity
	trust     *trust
	storage   *storage
	fsm       *fsm
	transport *transport
	raft      *raft.Raft
	gossip    *gossip // may be nil
	leader    leaderTracker
	confirmer confirmer
	// loggedBootstrap is the index of an ACL bootstrap that the log held at the start, or 0.
	loggedBootstrap uint64
	// pilot is set while this server leads.
	pilot atomic.Pointer[pilot]
	// founding makes the decision to form a cluster atomic with respect to Status.
	founding sync.Mutex
	// membersChanged is a hint to look at Members again.
	membersChanged chan struct{}
	version        *versionGate

	// ctx ends when Close begins, and stopped is closed once raft has stopped.
	ctx     context.Context
	cancel  context.CancelFunc
	stopped chan struct{}
	running sync.WaitGroup
	// admitting keeps Close from missing a request that is being added to pending.
	admitting sync.RWMutex
	pending   sync.WaitGroup
}

// Open restores the store from disk and starts raft. Lead must follow.
func Open(config Config, store *state.Store) (_ *Replica, err error) {
	disk := memoryStorage()
	if config.Dir != "" {
		if disk, err = openStorage(config.Dir, config.Logger); err != nil {
			return nil, err
		}
	}
	fatal := make(chan error, 1)
	if log, onDisk := disk.stable.(*diskLog); onDisk {
		fatal = log.fatal
	}
	r := &Replica{
		config: config, logger: config.Logger, storage: disk,
		fsm:            &fsm{store: store, logger: config.Logger, fatal: fatal, upgraded: make(chan struct{}, 1)},
		membersChanged: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	r.version = &versionGate{replica: r, locked: make(chan struct{}, 1)}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.leader.publish(false, "")
	if err := r.start(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Replica) start() (err error) {
	if r.identity, err = loadIdentity(r.storage, r.config.Dir, r.config.Takeover); err != nil {
		return err
	}
	if r.trust, err = loadTrust(r); err != nil {
		return err
	}
	r.transport = newTransport(r.config.Layer, r.identity, r.Members, r.logger.Named("raft"))
	if r.config.Takeover != nil {
		r.transport.takeLocalCalls(r.stopped)
	}
	disk, settings := r.storage, raftSettings(r)
	if err := recoverPeers(r, settings); err != nil {
		return err
	}
	if r.config.BootstrapExpect == 1 && r.config.Takeover == nil {
		err := bootstrap(r, []Member{r.Self()}, func(alone raft.Configuration) error {
			return raft.BootstrapCluster(settings, disk.logs, disk.stable, disk.snapshots, r.transport, alone)
		})
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return fmt.Errorf("bootstrapping raft: %w", err)
		}
	}
	if r.config.Gossip != nil {
		if r.gossip, err = startGossip(r); err != nil {
			return err
		}
	}
	scrubber := &scrubber{replica: r, wake: notify.New()}
	r.fsm.sealed = scrubber.request
	if r.raft, err = raft.NewRaft(settings, r.fsm, disk.logs, disk.stable, disk.snapshots, r.transport); err != nil {
		return fmt.Errorf("starting raft: %w", cmp.Or(r.fsm.halted, err))
	}
	r.loggedBootstrap = findBootstrap(r)
	r.running.Go(r.version.snapshotAfterUpgrades)
	r.running.Go(scrubber.run)
	if voters := r.voters(); len(voters) == 1 && voters[0].ID == settings.LocalID {
		return electNow(r)
	}
	return nil
}

func raftSettings(r *Replica) *raft.Config {
	settings := raft.DefaultConfig()
	settings.LocalID = raft.ServerID(r.ID())
	settings.Logger = r.logger.Named("raft")
	settings.BatchApplyCh = true
	// A removed server may be added again while it runs.
	settings.ShutdownOnRemove = false

	settings.HeartbeatTimeout = r.config.stretch(settings.HeartbeatTimeout)
	settings.ElectionTimeout = r.config.stretch(settings.ElectionTimeout)
	settings.LeaderLeaseTimeout = r.config.stretch(settings.LeaderLeaseTimeout)
	settings.SnapshotThreshold = cmp.Or(r.config.SnapshotThreshold, settings.SnapshotThreshold)
	settings.SnapshotInterval = cmp.Or(r.config.SnapshotInterval, settings.SnapshotInterval)
	settings.TrailingLogs = cmp.Or(r.config.TrailingLogs, settings.TrailingLogs)
	return settings
}

func (c *Config) stretch(d time.Duration) time.Duration {
	return d * time.Duration(max(c.Multiplier, 1))
}

// electNow skips the election timeout: raft checks for a leader at once when
// the timeout is lowered, by however little.
func electNow(r *Replica) error {
	tuning := r.raft.ReloadableConfig()
	tuning.HeartbeatTimeout--
	return r.raft.ReloadConfig(tuning)
}

// ID is this server's raft ID.
func (r *Replica) ID() string { return r.identity.id }

// Peers is the latest raft configuration.
func (r *Replica) Peers() []raft.Server { return r.raft.GetConfiguration().Configuration().Servers }

func (r *Replica) voters() []raft.Server {
	return slices.DeleteFunc(slices.Clone(r.Peers()), func(peer raft.Server) bool { return peer.Suffrage != raft.Voter })
}

// LeaderAddress is the RPC address of the leader, or empty.
func (r *Replica) LeaderAddress() string {
	address, _ := r.raft.LeaderWithID()
	return string(address)
}

// SinceLastContact is how far behind the leader this replica may be.
func (r *Replica) SinceLastContact() time.Duration {
	last := r.raft.LastContact()
	if r.raft.State() == raft.Leader || last.IsZero() {
		return 0
	}
	return time.Since(last)
}

// Stats are raft's own counters.
func (r *Replica) Stats() map[string]string { return r.raft.Stats() }

// Fatal yields the reason why this replica cannot go on.
func (r *Replica) Fatal() <-chan error { return r.fsm.fatal }

// Submit appends a command to the log, after any that were submitted before.
// The function that it returns waits until the command has been applied here.
// It refuses a command that needs a higher version than the cluster has.
func (r *Replica) Submit(cmd model.Command) (wait func() (model.Outcome, error)) {
	if err := r.version.check(cmd); err != nil {
		return func() (model.Outcome, error) { return model.Outcome{}, err }
	}
	return r.append(cmd)
}

func (r *Replica) append(cmd model.Command) (wait func() (model.Outcome, error)) {
	entry, err := model.EncodeCommand(model.Stamp{Time: time.Now().UTC(), Seed: rand.Text()}, cmd)
	if err != nil {
		return func() (model.Outcome, error) { return model.Outcome{}, err }
	}
	var future raft.ApplyFuture
	committed := r.request(func() raft.Future {
		future = r.raft.Apply(entry, enqueueTimeout)
		return future
	})
	return func() (model.Outcome, error) {
		if err := committed(); model.KindOf(err) != "" {
			return model.Outcome{}, err
		} else if err != nil {
			return model.Outcome{}, fmt.Errorf("the write may or may not have been made: %w", err)
		}
		result := future.Response().(applied)
		return result.outcome, result.err
	}
}

// request asks something of raft. Raft never answers what is still in its queues
// when it stops, so Close lets requests finish first, and ends the wait for the rest.
func (r *Replica) request(send func() raft.Future) (wait func() error) {
	r.admitting.RLock()
	if r.ctx.Err() != nil {
		r.admitting.RUnlock()
		return func() error { return model.ErrNoLeader }
	}
	r.pending.Add(1)
	r.admitting.RUnlock()

	future, answer := send(), make(chan error, 1)
	go func() {
		defer r.pending.Done()
		answer <- future.Error()
	}()
	return sync.OnceValue(func() (err error) {
		select {
		case err = <-answer:
		case <-r.stopped:
			if err = raft.ErrRaftShutdown; len(answer) > 0 {
				err = <-answer
			}
		}
		if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			return model.ErrNoLeader
		}
		return err
	})
}

// Close ends the leader's work, if any, and then raft. The server stays a
// member of its cluster.
func (r *Replica) Close() error {
	r.admitting.Lock()
	r.cancel()
	r.admitting.Unlock()
	idle := make(chan struct{})
	go func() {
		r.pending.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(closeGrace):
	}

	var errs []error
	var stopping raft.Future
	if r.raft != nil {
		stopping = r.raft.Shutdown()
	}
	// Raft would otherwise wait for its calls to a silent peer to time out.
	if r.transport != nil {
		errs = append(errs, r.transport.Close())
	}
	if stopping != nil {
		errs = append(errs, stopping.Error())
	}
	close(r.stopped)
	if r.gossip != nil {
		errs = append(errs, r.gossip.close())
	}
	r.running.Wait()
	return errors.Join(append(errs, r.storage.close())...)
}
