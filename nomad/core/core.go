// Package core is what every service of a server is built on: reads of the
// state, writes through raft, leader loops and calls to nodes.
package core

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

// EntryItems is how many allocations and evaluations go into one raft entry,
// which keeps it near 512 KiB.
const EntryItems = 400

// Core is shared by the services of one server.
type Core struct {
	store     *state.Store
	replica   *consensus.Replica
	router    *rpc.Router
	logger    hclog.Logger
	leading   atomic.Bool
	localNode atomic.Pointer[localNode]
}

// New returns the core of a server that does not lead yet.
func New(store *state.Store, replica *consensus.Replica, router *rpc.Router, logger hclog.Logger) *Core {
	return &Core{store: store, replica: replica, router: router, logger: logger}
}

// Logger is the server's logger.
func (c *Core) Logger() hclog.Logger { return c.logger }

// View returns a snapshot of this server's copy of the state.
func (c *Core) View() *state.View { return c.store.View() }

// Watch is View for a reader that will wait until something it has read changes.
func (c *Core) Watch() *state.View { return c.store.Watch() }

// Submit queues a command for raft, and returns a function that waits until it is
// applied. Every write of every service goes through here. On a follower it
// fails with model.ErrNoLeader.
func (c *Core) Submit(cmd model.Command) (wait func() (model.Outcome, error)) {
	return c.replica.Submit(cmd)
}

// Apply submits a command, and returns once it shows in View.
func (c *Core) Apply(cmd model.Command) (model.Outcome, error) { return c.Submit(cmd)() }

// ApplyAll submits the commands in order, and then waits for all of them.
func (c *Core) ApplyAll(commands []model.Command) error {
	var waits []func() (model.Outcome, error)
	for _, cmd := range commands {
		waits = append(waits, c.Submit(cmd))
	}
	var errs []error
	for _, wait := range waits {
		_, err := wait()
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// SetLeading marks the start and the end of a leader term. Only the server calls it.
func (c *Core) SetLeading(leading bool) { c.leading.Store(leading) }

// Leading reports whether this server believes that it leads. It asks no peer.
func (c *Core) Leading() bool { return c.leading.Load() }

// ConfirmLeader fails unless a quorum confirms that this server still leads.
func (c *Core) ConfirmLeader() error {
	_, err := c.replica.ConfirmLeadership(context.Background(), 0)
	return err
}

// ServerAddresses returns the RPC addresses of the raft peers.
func (c *Core) ServerAddresses() (addresses []string) {
	for _, peer := range c.replica.Peers() {
		addresses = append(addresses, string(peer.Address))
	}
	return addresses
}

// NewRandom returns a source of randomness that is good enough for IDs.
func NewRandom() *mathrand.Rand {
	var seed [32]byte
	_, _ = rand.Read(seed[:]) // It never fails.
	return mathrand.New(mathrand.NewChaCha8(seed))
}
