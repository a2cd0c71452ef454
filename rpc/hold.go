package rpc

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/drover/drover/rpc/certs"
	"github.com/drover/drover/rpc/conns"
)

// Foreign is enough of upstream's protocol to keep its clients waiting.
type Foreign struct {
	// A client opens a connection with one of these bytes. What follows is TLS and then the other byte, or yamux.
	TLS, Session byte
	// HeldCalls are left open. A call begins with its name. Any other fails, after a pause that slows its retries.
	HeldCalls []string
}

const (
	callNameBytes = 64
	failCallAfter = 500 * time.Millisecond
)

// holdCheckInterval is how often a held session is checked for being still needed. It takes two misses, to outlast an election.
const holdCheckInterval = 5 * time.Second

// HoldForeignWhile has the port keep the sessions of upstream's clients open while needed reports true, without
// answering their calls. Such a client waits for an answer without end, but after five minutes of
// errors it kills each task whose template reads a variable or a service. This must come before Serve.
//
// Needed must be false while upstream may have a leader, or the client would not go on to that one.
func (p *Port) HoldForeignWhile(foreign Foreign, needed func() bool) {
	p.foreign, p.holdsForeign = foreign, needed
}

// hold is given a connection of which only the first byte has been read. It
// reports whether that was one to hold, once the hold is over.
func (p *Port) hold(conn net.Conn, first byte, accepted net.Conn) bool {
	if p.holdsForeign == nil || !p.holdsForeign() {
		return false
	}
	conn, ok := guardOf(p.listener).admitForeign(conn, first, p.foreign)
	defer conn.Close()
	if !ok || !conns.SetAside(accepted) || conn.SetDeadline(time.Time{}) != nil {
		return false
	}
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	mux, err := yamux.Server(conn, config)
	if err != nil {
		return false
	}
	defer mux.Close()
	p.heldNotices.Do(func() {
		p.logger.Info("keeping upstream's clients waiting until they are swapped", "from", conn.RemoteAddr())
	})
	go ignoreCalls(mux, p.foreign.HeldCalls)
	ticker := time.NewTicker(holdCheckInterval)
	defer ticker.Stop()
	for misses := 0; misses < 2; {
		select {
		case <-mux.CloseChan():
			return true
		case <-ticker.C:
		}
		if misses++; p.holdsForeign() {
			misses = 0
		}
	}
	return true
}

func ignoreCalls(mux *yamux.Session, heldCalls []string) {
	for {
		stream, err := mux.AcceptStream()
		if err != nil {
			return
		}
		go func() {
			defer stream.Close()
			var start [callNameBytes]byte
			if _, err := io.ReadFull(stream, start[:]); err != nil {
				return
			}
			if !slices.ContainsFunc(heldCalls, func(name string) bool { return bytes.Contains(start[:], []byte(name)) }) {
				defer time.AfterFunc(failCallAfter, func() { stream.Close() }).Stop()
			}
			_, _ = io.Copy(io.Discard, shrinkingStream{stream}) // an error only says that the caller has gone
		}()
	}
}

// admitForeign asks of upstream's client what the guard asks of Drover's. The connection that it returns is the one to close.
func (g Guard) admitForeign(conn net.Conn, first byte, foreign Foreign) (net.Conn, bool) {
	if g.Certs == nil {
		return conn, first == foreign.Session
	}
	held := g.Certs.Hold(conn)
	if first != foreign.TLS {
		return held, first == foreign.Session && held.Recheck(g.checkPlain) == nil
	}
	secure := secureConn{tls.Server(held, g.Certs.ForRPC())}
	var inner [1]byte
	if _, err := io.ReadFull(secure, inner[:]); err != nil || inner[0] != foreign.Session {
		return secure, false
	}
	state := secure.ConnectionState()
	return secure, held.Recheck(func() error { return g.Certs.CheckCaller(state, certs.Client) }) == nil
}
