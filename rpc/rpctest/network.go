// Package rpctest is an in-memory network that tests can partition. It works
// inside a testing/synctest bubble.
package rpctest

import (
	"context"
	"net"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// Bubble runs a test in virtual time, on a new network. Tests that use it must
// not be parallel, nor run beside anything else that uses yamux.
func Bubble(t *testing.T, test func(*testing.T, *Network)) {
	t.Helper()
	// Yamux pools its timers, and a timer may not pass between bubbles. Two
	// collections empty a pool.
	forgetTimers := func() {
		runtime.GC()
		runtime.GC()
	}
	forgetTimers()
	defer forgetTimers()
	synctest.Test(t, func(t *testing.T) {
		// This runs last, so that goroutines which only wait for a timer can end.
		t.Cleanup(func() { time.Sleep(10 * time.Minute) })
		n := &Network{listeners: map[string]*listener{}, cuts: map[[2]string]bool{}, changed: make(chan struct{})}
		t.Cleanup(n.Heal)
		test(t, n)
	})
}

// Everyone stands for every address in Cut.
const Everyone = "*"

// Network connects addresses, which may be any text.
type Network struct {
	mu        sync.Mutex
	listeners map[string]*listener
	cuts      map[[2]string]bool
	changed   chan struct{}
}

// Cut holds back all traffic between two addresses, and tells neither.
func (n *Network) Cut(a, b string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[[2]string{a, b}], n.cuts[[2]string{b, a}] = true, true
}

// Heal undoes every Cut.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cuts)
	close(n.changed)
	n.changed = make(chan struct{})
}

func (n *Network) awaitLink(a, b string) {
	for {
		n.mu.Lock()
		cut := n.cuts[[2]string{a, b}] || n.cuts[[2]string{a, Everyone}] || n.cuts[[2]string{b, Everyone}]
		changed := n.changed
		n.mu.Unlock()
		if !cut {
			return
		}
		<-changed
	}
}

// Listen takes over an address.
func (n *Network) Listen(address string) net.Listener {
	l := &listener{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[address] = l
	return l
}

// Dialer returns the dial function of the host at from.
func (n *Network) Dialer(from string) func(ctx context.Context, to string) (net.Conn, error) {
	return func(ctx context.Context, to string) (net.Conn, error) {
		n.mu.Lock()
		l := n.listeners[to]
		n.mu.Unlock()
		if l == nil {
			return nil, syscall.ECONNREFUSED
		}
		dialed, near := net.Pipe()
		accepted, far := net.Pipe()
		select {
		case l.conns <- accepted:
			n.relay(near, far, from, to)
			n.relay(far, near, to, from)
			return dialed, nil
		case <-l.closed:
			return nil, syscall.ECONNREFUSED
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// relay copies one way through a buffer, as a socket does.
func (n *Network) relay(in, out net.Conn, from, to string) {
	packets := make(chan []byte, 1024)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 32<<10); ; {
			size, err := in.Read(buffer)
			if err != nil {
				return
			}
			packets <- append([]byte(nil), buffer[:size]...)
		}
	}()
	go func() {
		for packet := range packets {
			n.awaitLink(from, to)
			// If the receiver has gone, the other direction tells the sender.
			_, _ = out.Write(packet)
		}
		n.awaitLink(from, to)
		out.Close()
	}()
}

type listener struct {
	address string
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return &net.UnixAddr{Name: l.address, Net: "memory"} }
