package harness

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"path"
	"path/filepath"
	"slices"
	"time"
)

// Withholding returns the socket of a proxy to the engine, for ConfigAt. It never
// answers the calls whose paths end in one of the words, such as "wait".
func (e *Engine) Withholding(calls ...string) (socket string) {
	e.t.Helper()
	socket = filepath.Join(e.Dir, "proxy.sock")
	listener, err := net.Listen("unix", socket)
	e.check(err)
	quiet := log.New(io.Discard, "", 0)
	proxy := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine" },
		FlushInterval: -1, ErrorLog: quiet,
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", e.Socket)
		}},
	}
	server := &http.Server{ErrorLog: quiet, ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains(calls, path.Base(r.URL.Path)) {
			<-r.Context().Done()
			return
		}
		proxy.ServeHTTP(w, r)
	})}
	go server.Serve(listener) //nolint:errcheck // it ends by Close
	e.t.Cleanup(func() { server.Close() })
	return socket
}
