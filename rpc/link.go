package rpc

import (
	"encoding/binary"
	"net"
	"sync/atomic"
	"time"
)

// From yamux's specification: a frame's header, and the type of one that has a body.
const (
	frameHeaderBytes = 12
	frameWithBody    = 0
)

// link is the connection below a session. It notes when the peer was last
// heard, and joins yamux's two writes of a frame, which halves the system calls.
type link struct {
	net.Conn
	opened time.Time
	// heard counts from opened, to stay on the monotonic clock.
	heard atomic.Int64
	// header waits for its body. Yamux writes from one goroutine.
	header []byte
}

func (l *link) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	if n > 0 {
		l.heard.Store(int64(time.Since(l.opened)))
	}
	return n, err
}

func (l *link) silence() time.Duration { return time.Since(l.opened) - time.Duration(l.heard.Load()) }

func (l *link) Write(p []byte) (int, error) {
	frame := p
	switch {
	case l.header != nil:
		frame, l.header = append(l.header, p...), nil
	case len(p) == frameHeaderBytes && p[1] == frameWithBody:
		if size := binary.BigEndian.Uint32(p[8:]); size > 0 {
			l.header = append(make([]byte, 0, frameHeaderBytes+size), p...)
			return len(p), nil
		}
	}
	if _, err := l.Conn.Write(frame); err != nil {
		return 0, err
	}
	return len(p), nil
}
