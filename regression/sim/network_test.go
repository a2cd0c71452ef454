package sim

import (
	"context"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// network is TCP between named hosts. A stream keeps its order, so a message is
// late with all behind it, and is lost only with its connection.
type network struct {
	noise dice

	mu        sync.Mutex
	listeners map[string]*listener
	conns     []*conn
	troubles  []*trouble
}

// anyHost stands for every host in a trouble.
const anyHost = "*"

// trouble is what is wrong with the traffic from one host to another.
type trouble struct {
	from, to string
	oneWay   bool

	cut bool
	// delay is the most that is added to a packet's latency.
	delay time.Duration
	// loseOneIn packets, and its connection with it.
	loseOneIn int
}

func (t *trouble) affects(from, to string) bool {
	leads := func(a, b string) bool { return t.from == a && (t.to == b || t.to == anyHost) }
	return leads(from, to) || !t.oneWay && leads(to, from)
}

// disturb adds a trouble until mend is called.
func (n *network) disturb(t trouble) (mend func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.troubles = append(n.troubles, &t)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.troubles = slices.DeleteFunc(n.troubles, func(other *trouble) bool { return other == &t })
		for _, c := range n.conns {
			c.stir()
		}
	}
}

// socket is one run of an agent's way to the network.
type socket struct {
	*network
	host string
	dead bool
}

func hostOf(address string) string {
	host, _, _ := strings.Cut(address, ":")
	return host
}

// kill loses all that the agent has sent and that has yet to arrive, and lets nothing more out.
func (s *socket) kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dead = true
	delete(s.listeners, s.host)
	for _, c := range s.conns {
		if c.host == s.host {
			c.reset()
		}
	}
}

func (s *socket) listen() net.Listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners[s.host] = &listener{host: s.host, backlog: make(chan net.Conn, 128), closed: make(chan struct{})}
	return s.listeners[s.host]
}

func (s *socket) dial(_ context.Context, address string) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.listeners[hostOf(address)]
	if s.dead || l == nil || len(l.backlog) == cap(l.backlog) {
		return nil, syscall.ECONNREFUSED
	}
	near := &conn{network: s.network, host: s.host, stirred: make(chan struct{}, 1)}
	far := &conn{network: s.network, host: l.host, stirred: make(chan struct{}, 1), peer: near}
	near.peer = far
	s.conns = append(slices.DeleteFunc(s.conns, func(c *conn) bool { return c.closed }), near, far)
	l.backlog <- far
	return near, nil
}

type listener struct {
	host    string
	backlog chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.backlog:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return addrOf(l.host) }

func addrOf(host string) net.Addr { return &net.UnixAddr{Name: host, Net: "memory"} }

// packet is all that was written in one instant. Yamux holds a mutex while half
// a frame is missing, and a goroutine that waits for a mutex stops virtual time.
type packet struct {
	sent, due time.Time
	data      []byte
	// end is what the reader gets after the data, if the stream ends here.
	end     error
	arrived bool
}

// conn is one end of a connection. It has one reader, and writes never wait.
type conn struct {
	*network
	host     string
	peer     *conn
	inbox    []*packet
	stirred  chan struct{}
	deadline time.Time
	closed   bool
	broken   bool
}

func (c *conn) stir() {
	select {
	case c.stirred <- struct{}{}:
	default:
	}
}

func (c *conn) reset() {
	for _, end := range []*conn{c, c.peer} {
		end.inbox = slices.DeleteFunc(end.inbox, func(p *packet) bool { return !p.arrived })
		end.inbox, end.broken = append(end.inbox, &packet{due: time.Now().Add(ms), end: syscall.ECONNRESET}), true
		end.stir()
	}
}

// send returns the packet that takes what is written now, or nil if that is lost.
func (c *conn) send() *packet {
	now, inbox := time.Now(), c.peer.inbox
	if c.broken {
		return nil
	} else if len(inbox) > 0 && inbox[len(inbox)-1].sent.Equal(now) {
		return inbox[len(inbox)-1]
	}
	p := &packet{sent: now, due: now.Add(pick(c.noise, ms, ms, 2*ms, 5*ms))}
	for _, t := range c.troubles {
		switch {
		case !t.affects(c.host, c.peer.host):
		case t.loseOneIn > 0 && c.noise.oneIn(t.loseOneIn):
			c.reset()
			return nil
		case t.delay > 0:
			p.due = p.due.Add(time.Duration(c.noise.below(int(t.delay/ms))) * ms)
		}
	}
	c.peer.inbox = append(inbox, p)
	c.peer.stir()
	return p
}

func (c *conn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, net.ErrClosed
	}
	if p := c.send(); p != nil {
		p.data = append(p.data, data...)
	}
	return len(data), nil
}

func (c *conn) Read(into []byte) (int, error) {
	for {
		size, wake, err := c.tryRead(into)
		if size > 0 || err != nil || len(into) == 0 {
			return size, err
		}
		var alarm <-chan time.Time
		if !wake.IsZero() {
			alarm = time.After(time.Until(wake))
		}
		select {
		case <-c.stirred:
		case <-alarm:
		}
	}
}

func (c *conn) tryRead(into []byte) (size int, wake time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	switch {
	case c.closed:
		return 0, wake, net.ErrClosed
	case !c.deadline.IsZero() && !now.Before(c.deadline):
		return 0, wake, os.ErrDeadlineExceeded
	case len(c.inbox) == 0:
		return 0, c.deadline, nil
	}
	p := c.inbox[0]
	if !p.arrived && slices.ContainsFunc(c.troubles, func(t *trouble) bool { return t.cut && t.affects(c.peer.host, c.host) }) {
		return 0, c.deadline, nil
	}
	if now.Before(p.due) {
		if !c.deadline.IsZero() && c.deadline.Before(p.due) {
			return 0, c.deadline, nil
		}
		return 0, p.due, nil
	}
	if p.arrived = true; len(p.data) == 0 && p.end != nil {
		return 0, wake, p.end
	}
	size = copy(into, p.data)
	if p.data = p.data[size:]; len(p.data) == 0 && p.end == nil {
		c.inbox = c.inbox[1:]
	}
	return size, now, nil
}

func (c *conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		if p := c.send(); p != nil {
			p.end = io.EOF
		}
	}
	c.closed = true
	c.stir()
	return nil
}

func (c *conn) SetReadDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
	c.stir()
	return nil
}

func (c *conn) SetDeadline(deadline time.Time) error { return c.SetReadDeadline(deadline) }
func (c *conn) SetWriteDeadline(time.Time) error     { return nil }
func (c *conn) LocalAddr() net.Addr                  { return addrOf(c.host) }
func (c *conn) RemoteAddr() net.Addr                 { return addrOf(c.peer.host) }
