// Package conns bounds what one peer can hold of an agent: how many
// connections, and for how long without making progress.
package conns

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// Telling a peer why it is refused takes a connection too, so that is bounded as well.
	refusalsAtOnce = 64
	refusalTime    = 2 * time.Second
	// warnInterval keeps a flood of refusals out of the log.
	warnInterval = 10 * time.Second
)

// PerClient limits the open connections from one IP address.
type PerClient struct {
	// Max is 0 for no limit. Setting is its name in the configuration.
	Max     int
	Setting string
	// Refuse tells the peer the reason, in the port's protocol.
	Refuse func(conn net.Conn, reason string)
	Logger hclog.Logger
}

// Listen returns a listener that accepts only connections within the limit.
func (limit PerClient) Listen(inner net.Listener) net.Listener {
	if limit.Max == 0 {
		return inner
	}
	return &countingListener{Listener: inner, limit: limit, open: map[place]int{}, refusing: make(chan struct{}, refusalsAtOnce)}
}

type countingListener struct {
	net.Listener
	limit    PerClient
	refusing chan struct{}

	mu     sync.Mutex
	open   map[place]int
	warned time.Time
}

func (l *countingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		// Addresses that are not IP addresses count as one.
		host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
		if l.take(place{host: host}) {
			return &countedConn{Conn: conn, listener: l, place: place{host: host}}, nil
		}
		select {
		case l.refusing <- struct{}{}:
			go l.refuse(conn, host)
		default:
			conn.Close()
		}
	}
}

// A place is where a connection is counted.
type place struct {
	host  string
	aside bool
}

func (l *countingListener) take(at place) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[at] < l.limit.Max {
		l.open[at]++
		return true
	}
	if time.Since(l.warned) > warnInterval {
		l.warned = time.Now()
		l.limit.Logger.Warn("refusing connections", "error", l.reason(at.host))
	}
	return false
}

func (l *countingListener) release(at place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[at]--; l.open[at] == 0 {
		delete(l.open, at)
	}
}

func (l *countingListener) reason(host string) string {
	return fmt.Sprintf("%s already has %d connections, which is the limit (%s)", cmp.Or(host, "this socket"), l.limit.Max, l.limit.Setting)
}

func (l *countingListener) refuse(conn net.Conn, host string) {
	defer func() { <-l.refusing }()
	defer conn.Close()
	if conn.SetDeadline(time.Now().Add(refusalTime)) == nil {
		l.limit.Refuse(conn, l.reason(host))
		// Closing with input unread would reset the connection, and might lose the reason.
		_ = closeWrite(conn)
		_, _ = io.Copy(io.Discard, conn)
	}
}

type countedConn struct {
	net.Conn
	listener *countingListener

	mu     sync.Mutex
	place  place
	closed bool
}

// SetAside moves an accepted connection to a second count with the same limit, where it keeps
// no other connection out. It reports false if that count is full.
func SetAside(conn net.Conn) bool {
	c, counted := conn.(*countedConn)
	if !counted {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	aside := place{c.place.host, true}
	if c.closed || !c.listener.take(aside) {
		return false
	}
	c.listener.release(c.place)
	c.place = aside
	return true
}

func (c *countedConn) Close() error {
	c.mu.Lock()
	if !c.closed {
		c.closed = true
		c.listener.release(c.place)
	}
	c.mu.Unlock()
	return c.Conn.Close()
}

func (c *countedConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
