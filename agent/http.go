package agent

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/agent/ui"
	"github.com/drover/drover/rpc/conns"
)

const (
	httpHeaderTimeout = 10 * time.Second
	httpIdleTimeout   = 5 * time.Minute
)

func (a *agent) listenHTTP() ([]net.Listener, error) {
	var listeners []net.Listener
	for _, address := range a.config.Bind.HTTP {
		listener, err := net.Listen("tcp", address.String())
		if err != nil {
			return nil, fmt.Errorf("opening the HTTP port: %w", err)
		}
		a.onClose(func() { listener.Close() })
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

func (a *agent) serveHTTP(listeners []net.Listener) {
	logger, limits := a.logger.Named("http"), a.config.Connections
	server := &http.Server{
		Handler:           ui.Handler(apiOrWait{a}, a.config),
		ReadHeaderTimeout: httpHeaderTimeout,
		IdleTimeout:       httpIdleTimeout,
		ErrorLog:          logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	pace := conns.Pace{Limit: limits.HTTPStallTimeout, Setting: "limits.http_stall_timeout", Logger: logger}
	perClient := conns.PerClient{Max: limits.HTTPMaxConnsPerClient, Setting: "limits.http_max_conns_per_client", Refuse: a.refuseHTTP, Logger: logger}
	pace.Apply(server)
	a.closers = append(a.closers, server.Close)
	for _, listener := range listeners {
		listener = pace.Listen(perClient.Listen(listener))
		if a.config.TLS.HTTP {
			listener = a.listenHTTPS(listener)
		}
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				a.fail(fmt.Errorf("serving HTTP on %s: %w", listener.Addr(), err))
			}
		}()
	}
}

func (a *agent) refuseHTTP(conn net.Conn, reason string) {
	if a.config.TLS.HTTP {
		conn = tls.Server(conn, a.certs.ForHTTP())
	}
	conns.RefuseHTTP(conn, reason)
}
