package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
	"github.com/drover/drover/rpc/rpctest"
)

const stabilization = 10 * time.Second

// world runs replicas on an in-memory network, and stands in for gossip.
type world struct {
	t       *testing.T
	network *rpctest.Network

	mu       sync.Mutex
	running  map[string]*server              // by address
	members  map[string]Member               // by name
	versions map[string]model.ClusterVersion // by name, for servers that pass for old
}

type server struct {
	*Replica
	store *state.Store
	stop  func()
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		test(t, &world{t: t, network: network, running: map[string]*server{}, members: map[string]Member{}, versions: map[string]model.ClusterVersion{}})
	})
}

// open starts a replica that leads as a server does.
func open(t *testing.T, config Config, listener net.Listener, dial rpc.DialFunc) (*server, error) {
	config.Region = cmp.Or(config.Region, "global")
	if config.Logger == nil {
		config.Logger = hclog.New(&hclog.LoggerOptions{Name: config.Name, Output: t.Output(), Level: hclog.Info})
	}
	port := rpc.NewPort(listener, listener.Addr().String(), dial, config.Logger)
	config.Layer, config.Peering = port.RaftLayer(), port.Peering()
	s := &server{store: state.New()}
	var err error
	if s.Replica, err = Open(config, s.store); err != nil {
		port.Close()
		return nil, err
	}
	port.Serve(http.NotFoundHandler())
	s.Lead(func(ctx context.Context, ready func()) error {
		_, err := s.Submit(&model.InitCluster{Autopilot: api.AutopilotConfiguration{
			CleanupDeadServers: true, LastContactThreshold: time.Second, MaxTrailingLogs: 250, ServerStabilizationTime: stabilization,
		}})()
		if err == nil {
			ready()
			<-ctx.Done()
		}
		return err
	})
	s.stop = sync.OnceFunc(func() { must.NoError(t, s.Close()) })
	t.Cleanup(s.stop)
	return s, nil
}

func (w *world) open(name, address string, expect int, edits ...func(*Config)) (*server, error) {
	config := Config{Name: name, BootstrapExpect: expect, Members: w.list}
	config.Ask = func(_ context.Context, to string) (*Status, error) {
		w.mu.Lock()
		peer := w.running[to]
		w.mu.Unlock()
		if peer == nil || peer.ctx.Err() != nil {
			return nil, errors.New("no answer")
		}
		return peer.Status(), nil
	}
	for _, edit := range edits {
		edit(&config)
	}
	s, err := open(w.t, config, w.network.Listen(address), w.network.Dialer(address))
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.running[address], w.members[name] = s, s.Self()
	}
	return s, err
}

// start starts a server at the address that is its name with a port.
func (w *world) start(name string, expect int, edits ...func(*Config)) *server {
	w.t.Helper()
	return w.startAt(name, name+":1", expect, edits...)
}

func (w *world) startAt(name, address string, expect int, edits ...func(*Config)) *server {
	w.t.Helper()
	s, err := w.open(name, address, expect, edits...)
	must.NoError(w.t, err)
	return s
}

func (w *world) list() (members []Member) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, member := range w.members {
		if version, set := w.versions[name]; set {
			member = withVersion(member, version)
		}
		members = append(members, member)
	}
	return members
}

// end stops a server, and has gossip give it a status.
func (w *world) end(s *server, status string) {
	s.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	member := w.members[s.config.Name]
	member.Status = status
	w.members[s.config.Name] = member
}

// trio returns a formed cluster, its leader first.
func (w *world) trio(edits ...func(*Config)) []*server {
	var servers []*server
	for _, name := range []string{"a", "b", "c"} {
		servers = append(servers, w.start(name, 3, edits...))
	}
	i := slices.Index(servers, leaderOf(w.t, servers...))
	servers[0], servers[i] = servers[i], servers[0]
	return servers
}

// await works in real and in virtual time.
func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func leaderOf(t *testing.T, servers ...*server) *server {
	t.Helper()
	i := -1
	await(t, "a leader", func() bool {
		i = slices.IndexFunc(servers, func(s *server) bool { return s.Leadership().Local })
		return i >= 0
	})
	return servers[i]
}

func (s *server) write(t *testing.T, name string) uint64 {
	t.Helper()
	outcome, err := s.Submit(&model.PutNamespace{Namespace: api.Namespace{Name: name}})()
	must.NoError(t, err)
	return outcome.Index
}

func (s *server) has(name string) bool { return s.store.View().Namespace(name) != nil }

func awaitWrite(t *testing.T, name string, servers ...*server) {
	t.Helper()
	for _, s := range servers {
		await(t, fmt.Sprintf("%s to have %q", s.config.Name, name), func() bool { return s.has(name) })
	}
}

func (s *server) awaitVoters(t *testing.T, servers ...*server) {
	t.Helper()
	await(t, fmt.Sprintf("%d voters at their addresses", len(servers)), func() bool {
		return len(s.Peers()) == len(servers) && len(s.voters()) == len(servers) && !slices.ContainsFunc(servers, func(want *server) bool {
			peer, _ := s.peer(want.ID())
			return peer.Address != want.transport.LocalAddr()
		})
	})
}
