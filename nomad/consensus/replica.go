// Package consensus replicates the state store with hashicorp/raft.
package consensus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/drover/drover/nomad/model"
	"github.com/drover/drover/nomad/state"
)

const (
	transportTimeout = 10 * time.Second
	// enqueueTimeout bounds the wait for a leader that has stopped taking writes.
	enqueueTimeout = 30 * time.Second
)

// Config describes one replica. Zero tuning values mean raft's defaults.
type Config struct {
	// Dir holds the log and snapshots. If empty, they are kept in memory.
	Dir string
	// BootstrapExpect is how many servers form a new cluster.
	BootstrapExpect int
	Layer           raft.StreamLayer
	Logger          hclog.Logger

	// Multiplier stretches raft's timeouts, for slow networks.
	Multiplier        int
	SnapshotThreshold uint64
	SnapshotInterval  time.Duration
	TrailingLogs      uint64
}

// Replica is this server's copy of the log.
type Replica struct {
	id      string
	raft    *raft.Raft
	storage *storage
	fsm     *fsm
	logger  hclog.Logger
	leader  leaderTracker

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Open restores the store from disk and starts raft. Lead must follow.
func Open(config Config, store *state.Store) (_ *Replica, err error) {
	disk := memoryStorage()
	if config.Dir != "" {
		if disk, err = openStorage(config.Dir, config.Logger); err != nil {
			return nil, err
		}
	}
	r := &Replica{storage: disk, fsm: &fsm{store: store, fatal: make(chan error, 1)}, logger: config.Logger}
	r.leader.publish(false, "")
	if err := r.startRaft(config); err != nil {
		return nil, errors.Join(err, disk.close())
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r, nil
}

func (r *Replica) startRaft(config Config) (err error) {
	disk := r.storage
	if r.id, err = disk.serverID(); err != nil {
		return err
	}
	settings := raftSettings(r.id, config)
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: config.Layer, MaxPool: 3, Timeout: transportTimeout, Logger: config.Logger, MsgpackUseNewTimeFormat: true,
	})
	defer func() {
		if err != nil {
			transport.Close()
		}
	}()

	if config.BootstrapExpect == 1 {
		alone := raft.Configuration{Servers: []raft.Server{{ID: settings.LocalID, Address: transport.LocalAddr()}}}
		err := raft.BootstrapCluster(settings, disk.logs, disk.stable, disk.snapshots, transport, alone)
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return fmt.Errorf("bootstrapping raft: %w", err)
		}
	}
	if r.raft, err = raft.NewRaft(settings, r.fsm, disk.logs, disk.stable, disk.snapshots, transport); err != nil {
		return fmt.Errorf("starting raft: %w", err)
	}
	return r.electIfAlone()
}

func raftSettings(id string, config Config) *raft.Config {
	settings := raft.DefaultConfig()
	settings.LocalID = raft.ServerID(id)
	settings.Logger = config.Logger
	settings.BatchApplyCh = true
	// A removed server may be added again while it runs.
	settings.ShutdownOnRemove = false

	multiplier := time.Duration(max(config.Multiplier, 1))
	settings.HeartbeatTimeout *= multiplier
	settings.ElectionTimeout *= multiplier
	settings.LeaderLeaseTimeout *= multiplier
	settings.SnapshotThreshold = cmp.Or(config.SnapshotThreshold, settings.SnapshotThreshold)
	settings.SnapshotInterval = cmp.Or(config.SnapshotInterval, settings.SnapshotInterval)
	settings.TrailingLogs = cmp.Or(config.TrailingLogs, settings.TrailingLogs)
	return settings
}

// electIfAlone spares a sole voter the election timeout: raft checks for a
// leader at once when the timeout is lowered, by however little.
func (r *Replica) electIfAlone() error {
	if peers := r.Peers(); len(peers) != 1 || peers[0].ID != raft.ServerID(r.id) {
		return nil
	}
	tuning := r.raft.ReloadableConfig()
	tuning.HeartbeatTimeout--
	return r.raft.ReloadConfig(tuning)
}

// ID is this server's raft ID.
func (r *Replica) ID() string { return r.id }

// Peers is the latest raft configuration.
func (r *Replica) Peers() []raft.Server { return r.raft.GetConfiguration().Configuration().Servers }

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
func (r *Replica) Submit(cmd model.Command) (wait func() (model.Outcome, error)) {
	entry, err := model.EncodeCommand(model.Stamp{Time: time.Now().UTC(), Seed: rand.Text()}, cmd)
	if err != nil {
		return func() (model.Outcome, error) { return model.Outcome{}, err }
	}
	future := r.raft.Apply(entry, enqueueTimeout)
	return func() (model.Outcome, error) {
		switch err := future.Error(); {
		case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
			return model.Outcome{}, model.ErrNoLeader
		case err != nil:
			return model.Outcome{}, fmt.Errorf("the write may or may not have been made: %w", err)
		}
		result := future.Response().(applied)
		return result.outcome, result.err
	}
}

// Close ends the leader's work, if any, and then raft.
func (r *Replica) Close() error {
	r.cancel()
	err := r.raft.Shutdown().Error()
	r.running.Wait()
	return errors.Join(err, r.storage.close())
}
