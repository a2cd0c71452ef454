package rpc

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/model"
)

// Uplink is a client's connection to the servers. It stays with one server
// until that fails, and then moves to the next.
type Uplink struct {
	pool       *pool
	configured []string

	mu sync.Mutex
	// servers starts with the one in use.
	servers []string
}

// NewUplink returns an uplink to the given RPC addresses. The handler serves the
// requests that servers make of this node.
func NewUplink(servers []string, dial DialFunc, handler http.Handler, logger hclog.Logger) *Uplink {
	u := &Uplink{pool: newPool(dial, handler, logger), configured: servers}
	u.SetServers(nil)
	return u
}

// SetServers replaces the known servers. The configured ones stay as well: they
// may be names that outlive any one server.
func (u *Uplink) SetServers(addresses []string) {
	all := slices.Concat(addresses, u.configured)
	slices.Sort(all)
	all = slices.Compact(all)
	// Clients that lose one server must not all pick the same next one.
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })

	u.mu.Lock()
	defer u.mu.Unlock()
	before := u.servers
	if len(before) > 0 {
		if i := slices.Index(all, before[0]); i >= 0 {
			all[0], all[i] = all[i], all[0]
		} else {
			go u.pool.drop(before[0])
		}
	}
	u.servers = all
}

// Servers returns the known RPC addresses, the one in use first.
func (u *Uplink) Servers() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.servers)
}

// Server returns the way to a server that answers.
func (u *Uplink) Server(ctx context.Context) (http.RoundTripper, error) {
	_, server, err := u.connect(ctx)
	return server, err
}

func (u *Uplink) connect(ctx context.Context) (string, http.RoundTripper, error) {
	err := errors.New("none is configured")
	for _, address := range u.Servers() {
		var open *session
		if open, err = u.pool.get(ctx, address); err == nil {
			return address, open, nil
		}
		// A caller that gave up says nothing about the server; one that ran out of time does.
		if !errors.Is(ctx.Err(), context.Canceled) {
			u.leave(address)
		}
		if ctx.Err() != nil {
			break
		}
	}
	return "", nil, model.Unavailable.Errorf("no servers can be reached: %v", err)
}

// leave moves on from a server, unless another caller already has.
func (u *Uplink) leave(address string) {
	u.mu.Lock()
	inUse := len(u.servers) > 0 && u.servers[0] == address
	if inUse {
		u.servers = append(u.servers[1:], address)
	}
	u.mu.Unlock()
	if inUse {
		u.pool.drop(address)
	}
}

// NodeService returns the service of whichever server is in use.
func (u *Uplink) NodeService() NodeService {
	return routedService(func(ctx context.Context, call func(NodeService) error) error {
		address, server, err := u.connect(ctx)
		if err != nil {
			return err
		}
		err = call(leaseTracker{remoteService{server}, u.pool})
		// A server that hangs or has no leader may be cut off from the others.
		if errors.Is(err, context.DeadlineExceeded) || err != nil && err.Error() == model.ErrNoLeader.Error() {
			if len(u.Servers()) > 1 {
				u.leave(address)
			}
		}
		return err
	})
}

// leaseTracker tells the pool of each lease.
type leaseTracker struct {
	NodeService
	pool *pool
}

func (s leaseTracker) RegisterNode(ctx context.Context, registration *Registration) (*Lease, error) {
	return s.note(s.NodeService.RegisterNode(ctx, registration))
}

func (s leaseTracker) Heartbeat(ctx context.Context, node NodeCredentials) (*Lease, error) {
	return s.note(s.NodeService.Heartbeat(ctx, node))
}

func (s leaseTracker) note(lease *Lease, err error) (*Lease, error) {
	if err == nil {
		s.pool.lease.Store(int64(lease.TTL))
	}
	return lease, err
}

// Close ends the connection.
func (u *Uplink) Close() { u.pool.close() }
