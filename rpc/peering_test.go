package rpc

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/rpc/rpctest"
)

// secretTrust admits the peers that know its secret. Without one it admits all.
type secretTrust struct {
	secret   []byte
	received chan *Handover
}

func (s secretTrust) Secrets() [][]byte { return [][]byte{s.secret} }
func (secretTrust) Rejected(*Rejection) {}

func (s secretTrust) Admit(peer Peer) *Rejection {
	if peer.Proven || s.secret == nil {
		return nil
	}
	return &Rejection{Reason: "no proof"}
}

func (s secretTrust) Receive(_ Peer, handover *Handover) error {
	s.received <- handover
	return nil
}

func trustingPort(t *testing.T, listener net.Listener, dial DialFunc, trust Trust) *Port {
	port := NewPort(listener, "", dial, hclog.NewNullLogger())
	if trust != nil {
		must.NoError(t, port.Peering().Start(trust))
	}
	port.Serve(Handle(func(context.Context, *struct{}) (*struct{}, error) { return &struct{}{}, nil }))
	t.Cleanup(port.Close)
	return port
}

func callFrom(t *testing.T, from *Port, to, path string) error {
	sessions := newPool(nil, http.NotFoundHandler(), hclog.NewNullLogger())
	sessions.dial = from.Peering().open
	defer sessions.close()
	session, err := sessions.get(t.Context(), to)
	if err == nil {
		_, err = Call[struct{}](t.Context(), session, path, struct{}{})
	}
	return err
}

func TestServersProveThemselvesBothWays(t *testing.T) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		start := func(name string, trust Trust) *Port {
			return trustingPort(t, network.Listen(name), network.Dialer(name), trust)
		}
		ours := secretTrust{secret: []byte("ours")}
		a, guesser, old := start("a", ours), start("guesser", secretTrust{}), start("old", nil)
		start("b", ours)
		const status = serverCalls + "status"

		must.NoError(t, callFrom(t, a, "b", status))
		must.ErrorContains(t, callFrom(t, guesser, "a", status), "it rejects this server: no proof")
		must.ErrorContains(t, callFrom(t, a, "guesser", status), "no proof")
		must.ErrorContains(t, callFrom(t, a, "old", status), "no proof")
		must.ErrorContains(t, callFrom(t, old, "a", status), onlyForServers)
		must.ErrorContains(t, callFrom(t, old, "a", "/rpc//%73erver/status"), onlyForServers)
		must.NoError(t, callFrom(t, old, "a", pathHeartbeat))
		must.NoError(t, callFrom(t, old, "guesser", status))
		must.NoError(t, callFrom(t, guesser, "old", status))
		for _, from := range []*Port{guesser, old} {
			_, err := from.Peering().open(t.Context(), "a", purposeRaft)
			must.ErrorContains(t, err, "no proof")
		}
	})
}

func TestAProofCannotBePassedOn(t *testing.T) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		ours := secretTrust{secret: []byte("ours")}
		a := trustingPort(t, network.Listen("a"), network.Dialer("a"), ours)
		trustingPort(t, network.Listen("b"), network.Dialer("b"), ours)
		config, _, err := newTLSConfig()
		must.NoError(t, err)
		middle, result := network.Listen("middle"), make(chan error, 1)
		go func() { result <- callFrom(t, a, "middle", pathHeartbeat) }()

		// It has a TLS session with each, and copies all that they say in them.
		fromA, err := middle.Accept()
		must.NoError(t, err)
		defer fromA.Close()
		hello, err := readGreeting(fromA)
		must.NoError(t, err)
		must.NoError(t, hello.send(fromA))
		toB, err := network.Dialer("middle")(t.Context(), "b")
		must.NoError(t, err)
		defer toB.Close()
		_, err = greet(toB, hello)
		must.NoError(t, err)
		near, far := tls.Server(fromA, config), tls.Client(toB, config)
		must.NoError(t, near.Handshake())
		must.NoError(t, far.Handshake())
		go func() { _, _ = io.Copy(near, far) }()
		go func() { _, _ = io.Copy(far, near) }()
		must.ErrorContains(t, <-result, "it rejects this server: no proof")
	})
}

// tappedConn keeps what is written to it.
type tappedConn struct {
	net.Conn
	mu      *sync.Mutex
	written *bytes.Buffer
}

func (c tappedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	c.written.Write(p)
	c.mu.Unlock()
	return c.Conn.Write(p)
}

func TestASecretTravelsOnlyEncrypted(t *testing.T) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		tap, taker := tappedConn{mu: new(sync.Mutex), written: new(bytes.Buffer)}, secretTrust{received: make(chan *Handover, 1)}
		giver := trustingPort(t, network.Listen("a"), func(ctx context.Context, to string) (net.Conn, error) {
			conn, err := network.Dialer("a")(ctx, to)
			return tappedConn{conn, tap.mu, tap.written}, err
		}, secretTrust{secret: []byte("ours")})
		b := trustingPort(t, network.Listen("b"), network.Dialer("b"), taker)
		trustingPort(t, network.Listen("old"), network.Dialer("old"), nil)
		give := func(to string) error {
			return giver.Peering().Give(t.Context(), to, Handover{To: "plain text"}, func(peer Peer) error {
				must.Eq(t, Peer{Key: b.Peering().Key()}, peer)
				return nil
			})
		}
		must.ErrorContains(t, give("old"), "only from a server, and encrypted")
		must.NoError(t, give("b"))
		must.Eq(t, "plain text", (<-taker.received).To)
		must.StrNotContains(t, tap.written.String(), "plain text")
	})
}

func TestAServersCertificateIsProof(t *testing.T) {
	a := newAuthority(t)
	start := func(name, secret string) (*Port, string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must.NoError(t, err)
		guard, trust := a.guard(name), secretTrust{[]byte(secret), make(chan *Handover, 1)}
		return trustingPort(t, guard.Listen(listener, hclog.NewNullLogger()), guard.Dial(DialTCP), trust), listener.Addr().String()
	}
	_, address := start("server.global.nomad", "ours")
	server, _ := start("server.global.nomad", "another")
	client, _ := start("client.global.nomad", "ours")
	anyone := func(Peer) error { return nil }
	must.NoError(t, callFrom(t, server, address, serverCalls+"status"))
	must.NoError(t, server.Peering().Give(t.Context(), address, Handover{}, anyone))
	must.ErrorContains(t, callFrom(t, client, address, serverCalls+"status"), onlyForServers)
	must.ErrorContains(t, client.Peering().Give(t.Context(), address, Handover{}, anyone), "only servers")
}
