package conns

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// minBodyRate is how many bytes of a request body earn one more second.
	minBodyRate = 8 << 10
	// upgradedFactor stretches the limit for an exec session, where a person may pause the output.
	upgradedFactor = 5
	// writeTries splits the limit, since the kernel wakes a writer only once much has been read.
	writeTries = 4
)

// Pace cuts off peers that keep the agent waiting. It counts only time in which
// the peer owes something, so a quiet stream or a blocking query may last for ever.
type Pace struct {
	// Limit is 0 for none. Setting names it in errors.
	Limit   time.Duration
	Setting string
	Logger  hclog.Logger
}

// Apply makes the server cut off request bodies that trickle in. Its listeners must come from Listen.
func (p Pace) Apply(server *http.Server) {
	if p.Limit == 0 {
		return
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Body != http.NoBody {
			body := &pacedBody{ReadCloser: r.Body, pace: p, credit: p.Limit, conn: http.NewResponseController(w)}
			// This also bounds the server's own reading of a body that the handler leaves.
			body.allow(time.Now().Add(p.Limit))
			defer body.detach()
			r = r.WithContext(r.Context())
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if paced, ok := innermost(conn).(*pacedConn); ok && state == http.StateHijacked {
			paced.upgraded.Store(true)
		}
	}
}

// innermost looks below TLS.
func innermost(conn net.Conn) net.Conn {
	if outer, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return innermost(outer.NetConn())
	}
	return conn
}

type pacedBody struct {
	io.ReadCloser
	pace   Pace
	credit time.Duration

	mu sync.Mutex
	// conn is nil once its deadline is no longer this body's to set.
	conn *http.ResponseController
}

func (b *pacedBody) Read(p []byte) (int, error) {
	start := time.Now()
	b.allow(start.Add(b.credit))
	n, err := b.ReadCloser.Read(p)
	b.credit = min(b.credit-time.Since(start)+time.Duration(n)*time.Second/minBodyRate, b.pace.Limit)
	switch {
	case errors.Is(err, io.EOF):
		b.allow(time.Time{})
		b.detach()
	case timedOut(err):
		err = fmt.Errorf("it fell %s behind a rate of %d KiB/s, which is the limit (%s)", b.pace.Limit, minBodyRate>>10, b.pace.Setting)
	}
	return n, err
}

func (b *pacedBody) allow(until time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn != nil {
		// This fails only on a closed connection, which the next read reports.
		_ = b.conn.SetReadDeadline(until)
	}
}

func (b *pacedBody) detach() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.conn = nil
}

func timedOut(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// Listen returns a listener whose connections end when the peer stops reading.
func (p Pace) Listen(inner net.Listener) net.Listener {
	if p.Limit == 0 {
		return inner
	}
	return pacedListener{inner, p}
}

type pacedListener struct {
	net.Listener
	pace Pace
}

func (l pacedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &pacedConn{Conn: conn, pace: l.pace}, nil
}

type pacedConn struct {
	net.Conn
	pace     Pace
	upgraded atomic.Bool

	mu sync.Mutex
	// deadline is the one that the connection's user set for writes.
	deadline time.Time
}

func (c *pacedConn) Write(p []byte) (written int, err error) {
	limit := c.pace.Limit
	if c.upgraded.Load() {
		limit *= upgradedFactor
	}
	for idle := 0; idle < writeTries; idle++ {
		last := c.allow(limit / writeTries)
		n, err := c.Conn.Write(p[written:])
		if written += n; last || !timedOut(err) {
			return written, err
		}
		if n > 0 {
			idle = -1
		}
	}
	err = fmt.Errorf("the peer has read nothing for %s, which is the limit (%s)", limit, c.pace.Setting)
	c.pace.Logger.Warn("closed a connection", "from", c.RemoteAddr(), "error", err)
	c.Close()
	return written, err
}

// allow bounds the next write, and reports whether the user's deadline does that.
func (c *pacedConn) allow(d time.Duration) (last bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	until := time.Now().Add(d)
	if last = !c.deadline.IsZero() && c.deadline.Before(until); last {
		until = c.deadline
	}
	// This fails only on a closed connection, which the write reports.
	_ = c.Conn.SetWriteDeadline(until)
	return last
}

func (c *pacedConn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = t
	return c.Conn.SetWriteDeadline(t)
}

func (c *pacedConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *pacedConn) CloseWrite() error { return closeWrite(c.Conn) }
