package rpc

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/yamux"

	"github.com/drover/drover/nomad/conns"
)

// A silent peer is noticed within the sum of these, which is less than the
// shortest default time after which a node counts as down.
const (
	pingInterval = 4 * time.Second
	pingTimeout  = 8 * time.Second
)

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

func newSession(conn net.Conn, dialed bool, handler http.Handler, logger hclog.Logger) (*session, error) {
	// A broken connection is reported by the request that it fails.
	quiet := logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Trace})
	config := yamux.DefaultConfig()
	config.LogOutput, config.Logger = nil, quiet
	config.KeepAliveInterval, config.ConnectionWriteTimeout = pingInterval, pingTimeout
	config.AcceptBacklog = 128

	start := yamux.Server
	if dialed {
		start = yamux.Client
	}
	mux, err := start(conn, config)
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
			return abortable{stream}, nil
		},
		DisableCompression:  true,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     time.Minute,
	}}
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: pingTimeout,
		IdleTimeout:       stallTimeout,
		ErrorLog:          logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Error}),
		BaseContext: func(net.Listener) context.Context {
			return context.WithValue(context.Background(), sessionKey{}, http.RoundTripper(s))
		},
	}
	pace := conns.Pace{Limit: stallTimeout, Setting: "fixed on the RPC port", Logger: logger}
	pace.Apply(server)
	go func() {
		// Serve ends only with the connection.
		_ = server.Serve(pace.Listen(mux))
		s.close()
	}()
	return s, nil
}

// abortable is a stream whose Close ends a Read, as a socket's does. Yamux
// waits for the peer to close too, which a frozen peer never does.
type abortable struct{ *yamux.Stream }

func (s abortable) Close() error {
	return errors.Join(s.SetReadDeadline(time.Now()), s.Stream.Close())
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
