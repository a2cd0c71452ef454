package rpc

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/yamux"

	"github.com/drover/drover/rpc/conns"
)

// A silent peer is noticed within pingTimeout and the time after which it is
// pinged. That is less than the default time after which a node counts as down.
const (
	pingTimeout = 8 * time.Second
	// Both times grow with the cluster, where pings would cost more than all else.
	minPingAfter     = 4 * time.Second
	maxPingAfter     = 30 * time.Second
	pingAfterPerNode = 4 * time.Millisecond
	pingsPerLease    = 10
)

// idleStreamTime is short, since a server pays for the idle streams of all its clients.
const idleStreamTime = 500 * time.Millisecond

// stallTimeout cuts off a peer that neither sends nor reads its part of a request.
// It is longer than what the HTTP port, where most requests start, allows by default.
const stallTimeout = 15 * time.Minute

// session is one connection over which both ends make HTTP requests.
type session struct {
	mux       *yamux.Session
	transport *http.Transport
}

type sessionKey struct{}

// callerOf returns the way back to whoever made the request, or nil if it did
// not come over a session.
func callerOf(ctx context.Context) http.RoundTripper {
	caller, _ := ctx.Value(sessionKey{}).(http.RoundTripper)
	return caller
}

// FromPeer reports whether a request came over the RPC port.
func FromPeer(r *http.Request) bool { return callerOf(r.Context()) != nil }

// newSession needs serve to follow. It pings a peer that has been silent for pingAfter.
func newSession(conn net.Conn, dialed bool, pingAfter func() time.Duration, logger hclog.Logger) (*session, error) {
	// A broken connection is reported by the request that it fails.
	quiet := logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Trace})
	config := yamux.DefaultConfig()
	config.LogOutput, config.Logger = nil, quiet
	config.EnableKeepAlive, config.ConnectionWriteTimeout = false, pingTimeout
	config.AcceptBacklog = 128

	start := yamux.Server
	if dialed {
		start = yamux.Client
	}
	below := &link{Conn: conn, opened: time.Now()}
	mux, err := start(below, config)
	if err != nil {
		conn.Close()
		return nil, err
	}
	s := &session{mux: mux, transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			stream, err := mux.OpenStream()
			if err != nil {
				return nil, err
			}
			return abortableConn{shrinkingStream{stream}}, nil
		},
		DisableCompression:  true,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     idleStreamTime,
	}}
	s.keepAlive(below, pingAfter)
	return s, nil
}

// keepAlive runs on timers, so that it needs no goroutine between pings.
func (s *session) keepAlive(below *link, pingAfter func() time.Duration) {
	due := func() time.Duration { return min(max(pingAfter(), minPingAfter), maxPingAfter) - below.silence() }
	time.AfterFunc(due(), func() {
		if due() <= 0 && !s.mux.IsClosed() {
			s.closeIfSilent(pingTimeout)
		}
		if !s.mux.IsClosed() {
			s.keepAlive(below, pingAfter)
		}
	})
}

// serve answers the peer's requests until the connection ends.
func (s *session) serve(handler http.Handler, logger hclog.Logger) {
	defer s.close()
	server := &http.Server{
		Handler:           handler,
		Protocols:         onlyHTTP1,
		ReadHeaderTimeout: pingTimeout,
		IdleTimeout:       stallTimeout,
		ErrorLog:          logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Error}),
		BaseContext: func(net.Listener) context.Context {
			return context.WithValue(context.Background(), sessionKey{}, http.RoundTripper(s))
		},
	}
	pace := conns.Pace{Limit: stallTimeout, Setting: "fixed on the RPC port", Logger: logger}
	pace.Apply(server)
	// Serve ends only with the connection.
	_ = server.Serve(pace.Listen(streams{s.mux}))
}

var onlyHTTP1 = func() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &protocols
}()

type streams struct{ *yamux.Session }

func (l streams) Accept() (net.Conn, error) {
	stream, err := l.AcceptStream()
	if err != nil {
		return nil, err
	}
	return shrinkingStream{stream}, nil
}

// shrinkingStream is a stream that keeps no buffer while it has nothing to read.
type shrinkingStream struct{ *yamux.Stream }

func (s shrinkingStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	if n < len(p) {
		s.Shrink()
	}
	return n, err
}

// abortableConn is a stream whose Close ends a Read, as a socket's does. Yamux
// waits for the peer to close too, which a frozen peer never does.
type abortableConn struct{ net.Conn }

func (s abortableConn) Close() error {
	return errors.Join(s.SetReadDeadline(time.Now()), s.Conn.Close())
}

// closeIfSilent ends the session unless the peer answers a ping in time.
func (s *session) closeIfSilent(patience time.Duration) {
	timer := time.AfterFunc(patience, s.close)
	defer timer.Stop()
	if _, err := s.mux.Ping(); err != nil {
		s.close()
	}
}

// RoundTrip sends a request to the other end, whatever host it names.
func (s *session) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host = "http", "peer"
	return s.transport.RoundTrip(r)
}

func (s *session) close() {
	s.mux.Close()
	s.transport.CloseIdleConnections()
}
