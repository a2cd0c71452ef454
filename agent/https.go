package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/drover/drover/rpc/conns"
)

// httpsListener yields connections whose handshake is over. http.Server has no
// timeout for the handshake alone.
type httpsListener struct {
	net.Listener
	ctx    context.Context
	cancel context.CancelFunc
	ready  chan net.Conn
	failed chan error
}

func (a *agent) listenHTTPS(inner net.Listener) net.Listener {
	l := &httpsListener{Listener: inner, ready: make(chan net.Conn), failed: make(chan error)}
	l.ctx, l.cancel = context.WithCancel(a.ctx)
	go func() {
		for {
			conn, err := inner.Accept()
			if err == nil {
				go a.handshake(l, conn)
				continue
			}
			select {
			case l.failed <- err:
			case <-l.ctx.Done():
				return
			}
		}
	}()
	return l
}

func (a *agent) handshake(l *httpsListener, conn net.Conn) {
	limit, held := a.config.Connections.HTTPSHandshakeTimeout, a.certs.Hold(conn)
	secure := tls.Server(held, a.certs.ForHTTP())
	if limit > 0 {
		// This fails only on a closed connection, which the handshake reports.
		_ = conn.SetDeadline(time.Now().Add(limit))
	}
	err := secure.HandshakeContext(l.ctx)
	if err == nil {
		state := secure.ConnectionState()
		err = held.Recheck(func() error { return a.certs.CheckUser(state) })
	}
	if err == nil && conn.SetDeadline(time.Time{}) == nil {
		select {
		case l.ready <- secure:
			return
		case <-l.ctx.Done():
		}
	}
	defer held.Close()
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		conns.AnswerHTTP(conn, http.StatusBadRequest, "Client sent an HTTP request to an HTTPS server.\n")
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("it took longer than %s, which is the limit (limits.https_handshake_timeout)", limit)
	}
	// Health checks connect and hang up.
	if err != nil && !errors.Is(err, io.EOF) && l.ctx.Err() == nil {
		a.logger.Named("http").Warn("a TLS handshake failed", "from", conn.RemoteAddr(), "error", err)
	}
}

func (l *httpsListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.ready:
		return conn, nil
	case err := <-l.failed:
		return nil, err
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *httpsListener) Close() error {
	l.cancel()
	return l.Listener.Close()
}
