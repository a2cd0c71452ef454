package keeper

import (
	"context"
	"encoding/gob"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/internal/panics"
)

// A keeper that sends nothing for silenceTimeout while a request is open is replaced.
const (
	pingInterval   = time.Second
	silenceTimeout = 8 * time.Second
)

var (
	errHungUp = errors.New("the keeper hung up")
	errSilent = errors.New("the keeper stopped answering")
	errClosed = errors.New("the keeper's client is closed")
)

// session is one connection to one keeper. Requests reach it in order.
type session struct {
	// ctx ends with the connection, and its cause says why.
	ctx    context.Context
	end    context.CancelCauseFunc
	outbox chan request
	// awaitingReply is set from any request until the next message from the keeper. sawReply is set by each message.
	awaitingReply atomic.Bool
	sawReply      atomic.Bool

	mu      sync.Mutex
	lastSeq uint64
	pending map[uint64]chan response
}

func newSession(ctx context.Context, conn net.Conn, logger hclog.Logger) *session {
	s := &session{outbox: make(chan request), pending: map[uint64]chan response{}}
	s.ctx, s.end = context.WithCancelCause(ctx)
	context.AfterFunc(s.ctx, func() { conn.Close() })
	for _, work := range []func(){
		func() { s.write(conn) },
		func() { s.read(conn, logger) },
		s.watch,
	} {
		go panics.Guard(logger, "the connection to the keeper", work, s.end)()
	}
	return s
}

// call returns errHungUp if the connection ends first. The request may or may
// not have been carried out then.
func (s *session) call(ctx context.Context, req request) (response, error) {
	answer := make(chan response, 1)
	req.Seq = s.expect(answer)
	defer s.forget(req.Seq)

	if err := s.send(ctx, req); err != nil {
		return response{}, err
	}
	select {
	case resp := <-answer:
		return resp, resp.err()
	case <-s.ctx.Done():
		if len(answer) == 0 {
			return response{}, errHungUp
		}
		resp := <-answer
		return resp, resp.err()
	case <-ctx.Done():
		go s.send(s.ctx, request{Seq: req.Seq, Op: opCancel}) //nolint:errcheck // Fails only when no keeper is left to tell.
		return response{}, ctx.Err()
	}
}

func (s *session) expect(answer chan response) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastSeq++
	s.pending[s.lastSeq] = answer
	return s.lastSeq
}

func (s *session) forget(seq uint64) chan response {
	s.mu.Lock()
	defer s.mu.Unlock()
	answer := s.pending[seq]
	delete(s.pending, seq)
	return answer
}

func (s *session) send(ctx context.Context, req request) error {
	select {
	case s.outbox <- req:
		return nil
	case <-s.ctx.Done():
		return errHungUp
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write has a goroutine of its own, so that a stopped keeper with a full
// socket holds no caller past its deadline.
func (s *session) write(conn net.Conn) {
	encoder := gob.NewEncoder(conn)
	for {
		select {
		case req := <-s.outbox:
			s.awaitingReply.Store(true)
			if encoder.Encode(req) != nil {
				s.end(errHungUp)
				return
			}
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *session) read(conn net.Conn, logger hclog.Logger) {
	decoder := gob.NewDecoder(conn)
	for {
		var resp response
		if decoder.Decode(&resp) != nil {
			s.end(errHungUp)
			return
		}
		s.awaitingReply.Store(false)
		s.sawReply.Store(true)
		if resp.Warning != "" {
			logger.Warn(resp.Warning)
		} else if answer := s.forget(resp.Seq); answer != nil {
			answer <- resp
		}
	}
}

// watch counts ticks instead of reading the clock, so that a pause of the
// whole machine is not held against the keeper.
func (s *session) watch() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for silence := time.Duration(0); silence < silenceTimeout; {
		select {
		case <-ticker.C:
		case <-s.ctx.Done():
			return
		}
		if s.sawReply.Swap(false) || !s.waiting() {
			silence = 0
			continue
		}
		silence += pingInterval
		select {
		case s.outbox <- request{Op: opPing}:
		default:
		}
	}
	s.end(errSilent)
}

func (s *session) waiting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pending) > 0 || s.awaitingReply.Load()
}
