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
	return &countingListener{Listener: inner, limit: limit, open: map[string]int{}, refusing: make(chan struct{}, refusalsAtOnce)}
}

type countingListener struct {
	net.Listener
	limit    PerClient
	refusing chan struct{}

	mu     sync.Mutex
	open   map[string]int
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
		if l.take(host) {
			return countedConn{conn, sync.OnceFunc(func() { l.release(host) })}, nil
		}
		select {
		case l.refusing <- struct{}{}:
			go l.refuse(conn, host)
		default:
			conn.Close()
		}
	}
}

func (l *countingListener) take(host string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[host] < l.limit.Max {
		l.open[host]++
		return true
	}
	if time.Since(l.warned) > warnInterval {
		l.warned = time.Now()
		l.limit.Logger.Warn("refusing connections", "error", l.reason(host))
	}
	return false
}

func (l *countingListener) release(host string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[host]--; l.open[host] == 0 {
		delete(l.open, host)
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
	release func()
}

func (c countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (c countedConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
