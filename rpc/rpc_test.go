package rpc

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc/rpctest"
)

// testServer is a server whose leader the test sets. Its leases name it.
type testServer struct {
	NodeService
	address string
	port    *Port
	router  *Router

	mu      sync.Mutex
	now     Leadership
	changed chan struct{}
}

func startServer(t *testing.T, network *rpctest.Network, address, leader string) *testServer {
	s, mux := &testServer{address: address, changed: make(chan struct{})}, http.NewServeMux()
	s.follow(leader)
	s.port = NewPort(network.Listen(address), address, network.Dialer(address), hclog.NewNullLogger())
	s.router = NewRouter(network.Dialer(address), mux, func() Leadership {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.now
	}, hclog.NewNullLogger())
	s.router.ServeNodes(mux, s.router.NodeService(s))
	mux.Handle("/node/{id}", s.forward(func(r *http.Request) (http.RoundTripper, error) { return s.router.Node(r.Context(), r.PathValue("id")) }))
	mux.Handle("/leader", s.forward(func(r *http.Request) (http.RoundTripper, error) { return s.router.Leader(r.Context()) }))
	s.port.Serve(mux)
	t.Cleanup(s.kill)
	return s
}

func (s *testServer) forward(next func(*http.Request) (http.RoundTripper, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		peer, err := next(r)
		if err == nil && peer == nil {
			fmt.Fprint(w, s.address)
		} else if err == nil {
			err = Proxy(w, r, peer)
		}
		if err != nil {
			fmt.Fprint(w, err)
		}
	}
}

func (s *testServer) follow(leader string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.changed = make(chan struct{})
	if s.now = (Leadership{Local: leader == s.address, Changed: s.changed}); !s.now.Local {
		s.now.Address = leader
	}
}

func (s *testServer) kill() {
	s.router.Close()
	s.port.Close()
}

func (s *testServer) Heartbeat(_ context.Context, node NodeCredentials) (*Lease, error) {
	if node.Secret == "wrong" {
		return nil, model.Denied.Errorf("wrong secret")
	}
	return &Lease{Servers: []string{s.address}}, nil
}

func (s *testServer) WatchAssignments(ctx context.Context, _ NodeCredentials, receive func(*Assignments) error) error {
	if err := receive(&Assignments{Full: true}); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

// startNode returns an uplink that uses the first of the servers.
func startNode(t *testing.T, network *rpctest.Network, name string, servers ...string) *Uplink {
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "this is "+name) })
	u := NewUplink(servers[:1], network.Dialer(name), hello, hclog.NewNullLogger())
	u.SetServers(servers)
	t.Cleanup(u.Close)
	return u
}

func heartbeat(t *testing.T, u *Uplink, limit time.Duration) (leader string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	lease, err := u.NodeService().Heartbeat(ctx, NodeCredentials{})
	if err != nil {
		return "", err
	}
	return lease.Servers[0], nil
}

func mustHeartbeat(t *testing.T, u *Uplink, leader string) {
	t.Helper()
	got, err := heartbeat(t, u, time.Minute)
	must.NoError(t, err)
	must.Eq(t, leader, got)
}

// watch returns once the node has its first set.
func watch(ctx context.Context, u *Uplink, id string) (ended <-chan error) {
	first, end := make(chan struct{}), make(chan error, 1)
	go func() {
		end <- u.NodeService().WatchAssignments(ctx, NodeCredentials{NodeID: id}, func(*Assignments) error {
			close(first)
			return nil
		})
	}()
	<-first
	return end
}

func fetch(t *testing.T, u *Uplink, path string) string {
	t.Helper()
	server, err := u.Server(t.Context())
	must.NoError(t, err)
	recorder := httptest.NewRecorder()
	must.NoError(t, Proxy(recorder, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), server))
	return recorder.Body.String()
}

func TestCallsReachTheLeaderAndKeepTheirErrorKind(t *testing.T) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		startServer(t, network, "a", "a")
		startServer(t, network, "b", "a")
		node := startNode(t, network, "node", "b")
		mustHeartbeat(t, node, "a")
		must.Eq(t, "a", fetch(t, node, "/leader"))
		_, err := node.NodeService().Heartbeat(t.Context(), NodeCredentials{Secret: "wrong"})
		must.Eq(t, model.Denied, model.KindOf(err))
	})
}

func TestRequestsWaitOutAnElection(t *testing.T) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		a := startServer(t, network, "a", "")
		node := startNode(t, network, "node", "a")
		_, err := heartbeat(t, node, time.Minute)
		must.EqError(t, err, "No cluster leader")

		time.AfterFunc(electionWait/2, func() { a.follow("a") })
		mustHeartbeat(t, node, "a")
	})
}

func TestForwardingInACircleEnds(t *testing.T) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		startServer(t, network, "a", "b")
		startServer(t, network, "b", "a")
		node := startNode(t, network, "node", "a")
		must.Eq(t, "No cluster leader", fetch(t, node, "/leader"))
		_, err := heartbeat(t, node, time.Minute)
		must.EqError(t, err, "No cluster leader")
	})
}

func TestANodeIsReachedThroughAnyAgent(t *testing.T) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		for _, address := range []string{"a", "b", "c"} {
			startServer(t, network, address, "a")
		}
		ctx, stop := context.WithCancel(t.Context())
		watch(ctx, startNode(t, network, "far", "b"), "far")
		for _, server := range []string{"a", "b", "c"} {
			must.Eq(t, "this is far", fetch(t, startNode(t, network, "asker", server), "/node/far"))
		}
		stop()
		synctest.Wait()
		must.StrContains(t, fetch(t, startNode(t, network, "asker", "c"), "/node/far"), "No path to node")
	})
}

func TestAStreamThatCameLateLeavesTheWayToItsNode(t *testing.T) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		startServer(t, network, "a", "a")
		startServer(t, network, "b", "a")
		watch(t.Context(), startNode(t, network, "far", "a"), "far")
		late, giveUp := context.WithCancel(t.Context())
		watch(late, startNode(t, network, "far", "b"), "far")
		giveUp()
		synctest.Wait()
		must.Eq(t, "this is far", fetch(t, startNode(t, network, "asker", "a"), "/node/far"))
	})
}

func TestANodeFailsOver(t *testing.T) {
	for name, breakServer := range map[string]func(*rpctest.Network, *testServer){
		"killed": func(_ *rpctest.Network, b *testServer) { b.kill() },
		"frozen": func(network *rpctest.Network, _ *testServer) { network.Cut("b", rpctest.Everyone) },
		"cut off from the leader": func(network *rpctest.Network, b *testServer) {
			network.Cut("a", "b")
			b.follow("")
		},
	} {
		t.Run(name, func(t *testing.T) {
			rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
				startServer(t, network, "a", "a")
				b := startServer(t, network, "b", "a")
				node := startNode(t, network, "node", "b", "a")
				ended := watch(t.Context(), node, "node")

				breakServer(network, b)
				synctest.Wait()
				began := time.Now()
				// One heartbeat may be lost in finding out.
				_, _ = heartbeat(t, node, 6*time.Second)
				mustHeartbeat(t, node, "a")
				must.Error(t, <-ended)
				must.LessEq(t, 6*time.Second, time.Since(began))
				must.Eq(t, "a", node.Servers()[0])
			})
		})
	}
}

func TestAFollowerLetsGoOfAFrozenLeader(t *testing.T) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		startServer(t, network, "a", "a")
		b := startServer(t, network, "b", "a")
		ended := watch(t.Context(), startNode(t, network, "node", "b"), "node")
		network.Cut("a", rpctest.Everyone)
		began := time.Now()
		b.follow("b")
		must.Error(t, <-ended)
		must.LessEq(t, oldLeaderPingTimeout, time.Since(began))
	})
}

func TestCancellingAStreamNeedsNoAnswer(t *testing.T) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		startServer(t, network, "a", "a")
		ctx, cancel := context.WithCancel(t.Context())
		ended := watch(ctx, startNode(t, network, "node", "a"), "node")
		network.Cut("a", rpctest.Everyone)
		began := time.Now()
		cancel()
		must.Error(t, <-ended)
		must.Eq(t, 0, time.Since(began))
	})
}

func TestOtherProtocolsAreRefused(t *testing.T) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		startServer(t, network, "a", "a")
		conn, err := network.Dialer("upstream")(t.Context(), "a")
		must.NoError(t, err)
		defer conn.Close()
		_, err = conn.Write([]byte{0x01})
		must.NoError(t, err)
		answer, _ := io.ReadAll(conn)
		must.SliceEmpty(t, answer)

		for want, greeting := range map[string][]byte{"cannot share a cluster": nil, "upgrade the peer": {purposeSession, 0}} {
			listener := network.Listen("other")
			go func() {
				conn, _ := listener.Accept()
				_, _ = io.ReadFull(conn, make([]byte, 2))
				_, _ = conn.Write(greeting)
				conn.Close()
			}()
			_, err = heartbeat(t, startNode(t, network, "node", "other"), time.Minute)
			must.ErrorContains(t, err, want)
		}
	})
}
