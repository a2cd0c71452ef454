package keeper

import (
	"context"
	"encoding/gob"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
)

// peer is the keeper's end of a connection to an agent.
type peer struct {
	server *server
	conn   *net.UnixConn
	// drained closes once the last request has been read.
	drained chan struct{}
	// cancels maps the Seq of each open request to its context.CancelFunc.
	cancels sync.Map
	// saidGoodbye is guarded by the server's lock.
	saidGoodbye bool

	sending  sync.Mutex
	encoder  *gob.Encoder
	relaying atomic.Bool
}

func newPeer(s *server, conn *net.UnixConn) *peer {
	return &peer{server: s, conn: conn, drained: make(chan struct{}), encoder: gob.NewEncoder(conn)}
}

func (p *peer) serve() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer p.conn.Close()
	defer close(p.drained)

	decoder := gob.NewDecoder(p.conn)
	for {
		var req request
		if decoder.Decode(&req) != nil {
			return
		}
		switch req.Op {
		case opHello, opPing, opGoodbye:
			go func() { p.send(req.Seq, p.handleControl(req)) }()
		case opShare:
			// In order, so that it applies to whatever start follows it.
			p.server.cores.share(req.Shared, p.server.warn)
			go p.send(req.Seq, response{})
		case opCancel:
			if cancel, ok := p.cancels.Load(req.Seq); ok {
				cancel.(context.CancelFunc)()
			}
		default:
			// Looked up in order: whatever follows a start sees that task, even if
			// the agent gave up waiting for the answer.
			if t, ok := p.server.lookUp(req); ok {
				p.answer(ctx, req.Seq, t, req.Op, req.Signal)
			}
		}
	}
}

func (p *peer) send(seq uint64, resp response) {
	resp.Seq = seq
	p.sending.Lock()
	defer p.sending.Unlock()
	// If the agent is gone, serve finds out.
	_ = p.encoder.Encode(resp)
}

// relayWarnings runs in one goroutine at a time, so that none pile up behind an agent that is not reading.
func (p *peer) relayWarnings() {
	if p.relaying.Swap(true) {
		return
	}
	warnings := p.server.takeWarnings()
	for _, text := range warnings {
		p.send(0, response{Warning: text})
	}
	p.relaying.Store(false)
	if len(warnings) > 0 {
		go p.relayWarnings()
	}
}

// handleControl answers the requests that concern no task. Each takes the
// server's lock, so a deadlocked keeper fails its pings.
func (p *peer) handleControl(req request) response {
	s := p.server
	if req.Op == opHello {
		for _, t := range s.inherited {
			<-t.launched
		}
		p.awaitDeadAgents()
		p.relayWarnings()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	resp := response{Protocol: protocol}
	switch req.Op {
	case opHello:
		s.outdated = req.Binary != binaryID()
		s.leaveIfIdle()
	case opGoodbye:
		p.saidGoodbye = true
		resp.Leaving = s.busy == 0
		for other := range s.peers {
			resp.Leaving = resp.Leaving && (other.saidGoodbye || other.hungUp())
		}
	}
	return resp
}

// awaitDeadAgents lets a start that an agent sent just before it died take
// effect before its successor can ask about that task.
func (p *peer) awaitDeadAgents() {
	p.server.mu.Lock()
	peers := slices.Collect(maps.Keys(p.server.peers))
	p.server.mu.Unlock()
	for _, other := range peers {
		if other != p && other.hungUp() {
			<-other.drained
		}
	}
}

func (p *peer) hungUp() (gone bool) {
	raw, err := p.conn.SyscallConn()
	if err != nil {
		return true
	}
	err = raw.Control(func(fd uintptr) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		gone = ready > 0
	})
	return gone || err != nil
}

func (p *peer) answer(ctx context.Context, seq uint64, t *task, op operation, signal string) {
	ctx, cancel := context.WithCancel(ctx)
	p.cancels.Store(seq, cancel)
	go func() {
		defer cancel()
		defer p.cancels.Delete(seq)
		status, err := perform(ctx, t, op, signal)
		resp := response{Status: status}
		if op == opLocate && status.State == driver.Running {
			resp, err = t.locate()
		}
		if err != nil {
			resp = failure(err)
		}
		p.send(seq, resp)
	}()
}

// perform carries out one operation on a task, which is nil if there is none.
func perform(ctx context.Context, t *task, op operation, signalName string) (driver.Status, error) {
	absent := driver.Status{State: driver.Absent}
	signal := signalByName(signalName)
	if op == opSignal && signal == 0 {
		return absent, fmt.Errorf("unknown signal %q", signalName)
	}
	if t == nil {
		return absent, nil
	}
	if op == opKill || op == opDestroy {
		t.kill()
	}
	// Even a cancelled request waits here, so that it is still carried out.
	<-t.launched
	if t.startErr != nil {
		<-t.ended
		if op == opStart || op == opAdopt {
			return absent, t.startErr
		}
		return absent, nil
	}

	switch op {
	case opStart, opAdopt, opInspect, opLocate:
		return t.status(), nil
	case opResume:
		return t.awaitResumed(ctx)
	case opSignal:
		return t.status(), t.signal(signal)
	case opWait, opKill:
		return t.wait(ctx)
	case opDestroy:
		if _, err := t.wait(ctx); err != nil {
			return absent, err
		}
		return absent, t.server.forget(t)
	default:
		return absent, fmt.Errorf("unknown operation %q", op)
	}
}

// signalByName returns 0 for a name that it does not know.
func signalByName(name string) unix.Signal {
	name = "SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG")
	if name == "SIGIOT" {
		return unix.SIGIOT
	}
	return unix.SignalNum(name)
}
