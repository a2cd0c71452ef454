package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/rpc/certs"
	"github.com/drover/drover/rpc/conns"
)

// Calls below these paths are for servers to make: of each other, and of clients.
const (
	serverCalls = "/rpc/server/"
	clientCalls = "/rpc/client/"

	onlyForServers = "only a server may make this call"
)

// trustLevel is what an agent knows of the other end of a connection.
type trustLevel int

const (
	// unauthenticated connected without TLS. It may be a server, or anything else.
	unauthenticated trustLevel = iota
	// authenticatedClient has a certificate that is not a server's.
	authenticatedClient
	// knownServer has a server's certificate, or is the server that this agent chose to dial.
	knownServer
)

// restrict refuses the calls that the peer may not make.
func (peer trustLevel) restrict(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch call := path.Clean(r.URL.Path); {
		case strings.HasPrefix(call, serverCalls) && peer == authenticatedClient, strings.HasPrefix(call, clientCalls) && peer != knownServer:
			http.Error(w, onlyForServers, http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// Guard is what an agent asks of RPC connections.
type Guard struct {
	// Certs is nil without TLS.
	Certs *certs.Store
	// These are 0 for no limit.
	HandshakeTimeout  time.Duration
	MaxConnsPerClient int
}

// Listen returns a listener on which a Port applies the guard.
func (g Guard) Listen(inner net.Listener, logger hclog.Logger) net.Listener {
	limit := conns.PerClient{Max: g.MaxConnsPerClient, Setting: "limits.rpc_max_conns_per_client", Refuse: sendRefusal, Logger: logger}
	return guardedListener{limit.Listen(inner), g}
}

type guardedListener struct {
	net.Listener
	guard Guard
}

func guardOf(listener net.Listener) Guard {
	if guarded, ok := listener.(guardedListener); ok {
		return guarded.guard
	}
	return Guard{HandshakeTimeout: handshakeTimeout}
}

// Dial returns a DialFunc that adds TLS, if the guard has that.
func (g Guard) Dial(dial DialFunc) DialFunc {
	if g.Certs == nil {
		return dial
	}
	return func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial.open(ctx, address, purposeTLS)
		if errors.Is(err, errNoTLS) && g.checkPlain() == nil {
			if conn, err = dial(ctx, address); err != nil {
				return nil, err
			}
			held := g.Certs.Hold(conn)
			return closeIfFailed(held, held.Recheck(g.checkPlain))
		} else if err != nil {
			return nil, err
		}
		held := g.Certs.Hold(conn)
		secure := tls.Client(held, g.Certs.ToServer())
		if err := secure.HandshakeContext(ctx); err != nil {
			return closeIfFailed(held, fmt.Errorf("TLS with %s: %w", address, err))
		}
		state := secure.ConnectionState()
		return closeIfFailed(secureConn{secure}, held.Recheck(func() error { return g.Certs.CheckServer(state) }))
	}
}

func closeIfFailed(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// checkPlain says whether an agent that has TLS may do without.
func (g Guard) checkPlain() error {
	if !g.Certs.Settings().RPCUpgradeMode {
		return errOnlyTLS
	}
	return nil
}

// secureConn closes at once. TLS would first wait to say goodbye, also to a frozen peer.
type secureConn struct{ *tls.Conn }

func (c secureConn) Close() error { return c.NetConn().Close() }

// acceptedConn is a connection that the guard has let in.
type acceptedConn struct {
	net.Conn
	greeting
	peer trustLevel
}

// admit answers a new connection's greeting. Also after an error, the acceptedConn is what to close.
func (g Guard) admit(conn net.Conn, peering *Peering) (acceptedConn, error) {
	in := acceptedConn{Conn: conn, peer: unauthenticated}
	if g.HandshakeTimeout > 0 {
		if err := conn.SetDeadline(time.Now().Add(g.HandshakeTimeout)); err != nil {
			return in, err
		}
	}
	err := g.examine(&in)
	if err == nil {
		err = peering.answer(&in)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return in, fmt.Errorf("the handshake took longer than %s, which is the limit (limits.rpc_handshake_timeout)", g.HandshakeTimeout)
	} else if reason, refused := errors.AsType[refusal](err); refused {
		sendRefusal(in.Conn, string(reason))
	}
	if err != nil || in.purpose == purposeSecret {
		return in, err
	}
	return in, conn.SetDeadline(time.Time{})
}

func (g Guard) examine(in *acceptedConn) (err error) {
	switch in.greeting, err = readGreeting(in.Conn); {
	case err != nil:
		return err
	case in.purpose == purposeTLS && g.Certs == nil:
		return errNoTLS
	case g.Certs == nil:
		return nil
	}
	held := g.Certs.Hold(in.Conn)
	if in.Conn = held; in.purpose != purposeTLS {
		return held.Recheck(g.checkPlain)
	}
	return g.examineCertificate(in, held)
}

func (g Guard) examineCertificate(in *acceptedConn, held *certs.Held) (err error) {
	if err := (greeting{purpose: purposeTLS}).send(held); err != nil {
		return err
	}
	secure := tls.Server(held, g.Certs.ForRPC())
	if err := secure.Handshake(); err != nil {
		return err
	}
	in.Conn = secureConn{secure}
	if in.greeting, err = readGreeting(in.Conn); err != nil {
		return err
	}
	state, role := secure.ConnectionState(), certs.Server
	switch notServer := g.Certs.CheckCaller(state, certs.Server); {
	case in.purpose == purposeTLS:
		return errForeignPeer
	case notServer == nil:
		in.peer = knownServer
	case in.purpose != purposeSession:
		return refusal("only servers may speak raft: " + notServer.Error())
	default:
		in.peer, role = authenticatedClient, certs.Client
	}
	if err := held.Recheck(func() error { return g.Certs.CheckCaller(state, role) }); err != nil {
		return refusal(err.Error())
	}
	return nil
}
