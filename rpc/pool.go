package rpc

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

// pool keeps one session per address.
type pool struct {
	dial    func(ctx context.Context, address string, purpose byte) (net.Conn, error)
	handler http.Handler
	logger  hclog.Logger
	// lease is a client's latest TTL, which grows with the cluster.
	lease atomic.Int64

	mu       sync.Mutex
	sessions map[string]*session
	dialing  map[string]chan struct{}
	closed   bool
}

func newPool(dial DialFunc, handler http.Handler, logger hclog.Logger) *pool {
	return &pool{dial: dial.open, handler: handler, logger: logger, sessions: map[string]*session{}, dialing: map[string]chan struct{}{}}
}

func (p *pool) pingAfter() time.Duration { return time.Duration(p.lease.Load()) / pingsPerLease }

// get returns an open session. Callers that arrive during a dial wait for it.
func (p *pool) get(ctx context.Context, address string) (*session, error) {
	for {
		p.mu.Lock()
		open, dialed := p.sessions[address], p.dialing[address]
		switch {
		case p.closed:
			p.mu.Unlock()
			return nil, net.ErrClosed
		case open != nil && !open.mux.IsClosed():
			p.mu.Unlock()
			return open, nil
		case dialed == nil:
			p.dialing[address] = make(chan struct{})
			p.mu.Unlock()
			return p.connect(ctx, address)
		}
		p.mu.Unlock()
		select {
		case <-dialed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *pool) connect(ctx context.Context, address string) (opened *session, err error) {
	conn, err := p.dial(ctx, address, purposeSession)
	if err == nil {
		opened, err = newSession(conn, true, p.pingAfter, p.logger)
	}
	if err == nil {
		go opened.serve(p.handler, p.logger)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.dialing[address])
	delete(p.dialing, address)
	if err != nil {
		return nil, err
	}
	if p.closed {
		opened.close()
		return nil, net.ErrClosed
	}
	p.sessions[address] = opened
	return opened, nil
}

// open returns the session with an address, or nil if there is none.
func (p *pool) open(address string) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	if open := p.sessions[address]; open != nil && !open.mux.IsClosed() {
		return open
	}
	return nil
}

func (p *pool) dropIfSilent(address string, patience time.Duration) {
	if open := p.open(address); open != nil {
		open.closeIfSilent(patience)
	}
}

func (p *pool) drop(address string) {
	p.mu.Lock()
	open := p.sessions[address]
	delete(p.sessions, address)
	p.mu.Unlock()
	if open != nil {
		open.close()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, open := range p.sessions {
		open.close()
	}
}
