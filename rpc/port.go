package rpc

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/time/rate"

	"github.com/drover/drover/internal/retry"
)

// Port is a server's RPC port. It hands raft connections to RaftLayer and
// serves HTTP on all others.
type Port struct {
	listener  net.Listener
	advertise string
	peering   *Peering
	logger    hclog.Logger

	raftConns chan net.Conn
	ctx       context.Context
	cancel    context.CancelFunc
	serving   sync.WaitGroup
	sessions  atomic.Int64
	strangers rate.Sometimes

	foreign      Foreign
	holdsForeign func() bool
	heldNotices  rate.Sometimes
}

// NewPort takes the listener over. Peers reach it at advertise. Only one
// from Guard.Listen has TLS and limits.
func NewPort(listener net.Listener, advertise string, dial DialFunc, logger hclog.Logger) *Port {
	ctx, cancel := context.WithCancel(context.Background())
	return &Port{
		listener: listener, advertise: advertise, peering: &Peering{dial: dial}, logger: logger,
		raftConns: make(chan net.Conn), ctx: ctx, cancel: cancel, strangers: rate.Sometimes{Interval: time.Minute}, heldNotices: rate.Sometimes{Interval: time.Hour},
	}
}

// Peering is how this server and others prove themselves to each other.
func (p *Port) Peering() *Peering { return p.peering }

// Serve starts accepting connections, in the background.
func (p *Port) Serve(handler http.Handler) {
	p.serving.Go(func() {
		for {
			conn, err := p.listener.Accept()
			if err == nil {
				p.serving.Go(func() { p.serveConn(conn, handler) })
				continue
			}
			if p.ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
				return
			}
			// Most likely out of descriptors, which passes.
			p.logger.Error("cannot accept a connection", "error", err)
			retry.Sleep(p.ctx, 100*time.Millisecond)
		}
	})
}

func (p *Port) serveConn(accepted net.Conn, handler http.Handler) {
	conn := p.closeWithPort(accepted)
	in, err := guardOf(p.listener).admit(conn, p.peering)
	if _, secure := in.Conn.(secureConn); !secure && errors.Is(err, errForeignPeer) && p.hold(conn, in.purpose, accepted) {
		return
	}
	if err != nil || in.purpose == purposeSecret {
		p.logRefusal(conn, err)
		in.Close()
		return
	}
	if in.purpose == purposeRaft {
		select {
		case p.raftConns <- in.Conn:
		case <-p.ctx.Done():
			in.Close()
		}
		return
	}
	session, err := newSession(in.Conn, false, p.pingAfter, p.logger)
	if err != nil {
		p.logger.Error("cannot start a session", "from", conn.RemoteAddr(), "error", err)
		return
	}
	p.sessions.Add(1)
	defer p.sessions.Add(-1)
	session.serve(in.peer.restrict(p.peering.restrict(in, handler)), p.logger)
}

func (p *Port) logRefusal(conn net.Conn, err error) {
	level := hclog.Warn
	if _, rejected := errors.AsType[*Rejection](err); rejected {
		// A server that awaits approval is asked every second, and is logged once elsewhere.
		level = hclog.Debug
	} else if errors.Is(err, errForeignPeer) {
		// Upstream's agents call a server that was theirs several times a second.
		level = hclog.Trace
		p.strangers.Do(func() { level = hclog.Warn })
	}
	// Health checks connect and hang up.
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) && p.ctx.Err() == nil {
		p.logger.Log(level, "refused a connection", "from", conn.RemoteAddr(), "error", err)
	}
}

func (p *Port) pingAfter() time.Duration { return time.Duration(p.sessions.Load()) * pingAfterPerNode }

// portConn is a connection that does not outlive its port.
type portConn struct {
	net.Conn
	detach func() bool
}

func (p *Port) closeWithPort(conn net.Conn) net.Conn {
	return portConn{conn, context.AfterFunc(p.ctx, func() { conn.Close() })}
}

func (c portConn) Close() error {
	c.detach()
	return c.Conn.Close()
}

// Close ends the listener and every connection that it accepted or that raft opened.
func (p *Port) Close() {
	p.cancel()
	p.listener.Close()
	p.serving.Wait()
}

// RaftLayer is the port as raft's transport sees it. Closing it closes the port.
func (p *Port) RaftLayer() raft.StreamLayer { return raftLayer{p} }

type raftLayer struct{ port *Port }

func (l raftLayer) Accept() (net.Conn, error) {
	select {
	case conn := <-l.port.raftConns:
		return conn, nil
	case <-l.port.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l raftLayer) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(l.port.ctx, timeout)
	defer cancel()
	conn, err := l.port.peering.open(ctx, string(address), purposeRaft)
	if err != nil {
		return nil, err
	}
	return l.port.closeWithPort(conn), nil
}

func (l raftLayer) Addr() net.Addr { return advertised(l.port.advertise) }

func (l raftLayer) Close() error {
	l.port.Close()
	return nil
}

type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }
