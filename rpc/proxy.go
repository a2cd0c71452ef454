package rpc

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strconv"

	"github.com/drover/drover/model"
)

const (
	hopsHeader = "X-Drover-Hops"
	// maxHops allows client, follower, leader, follower, client, and a leader change.
	maxHops = 6
)

// hopsOf counts the agents that have passed a request on. Servers that each take
// the other for the leader would otherwise do so without end.
func hopsOf(r *http.Request) (hops int) {
	if FromPeer(r) {
		hops, _ = strconv.Atoi(r.Header.Get(hopsHeader))
	}
	return hops
}

// Proxy has a peer answer the request, streaming both ways. If it returns an
// error, nothing has been written.
func Proxy(w http.ResponseWriter, r *http.Request, peer http.RoundTripper) (err error) {
	hops := hopsOf(r)
	if hops >= maxHops {
		return model.ErrNoLeader
	}
	proxy := &httputil.ReverseProxy{
		Transport:     peer,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		Rewrite:       func(out *httputil.ProxyRequest) { out.Out.Header.Set(hopsHeader, strconv.Itoa(hops+1)) },
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			err = &ForwardError{cause}
		},
	}
	proxy.ServeHTTP(w, r)
	return err
}

// ForwardError is a request that was sent on and got no answer. It may or may
// not have been carried out.
type ForwardError struct{ cause error }

func (e *ForwardError) Error() string { return "forwarding the request failed: " + e.cause.Error() }
func (e *ForwardError) Unwrap() error { return e.cause }
