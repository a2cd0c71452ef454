package identity

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// watchAfter spares a short request the calls that watch its token.
const watchAfter = time.Second

// serveWhileValid ends a request that outlasts its token. The API does so itself only with ACLs on.
func (a *taskAPI) serveWhileValid(w http.ResponseWriter, r *http.Request, token string) {
	if r.URL.Query().Has("index") {
		w = &recheckingWriter{ResponseWriter: w, check: func() error { return a.authenticate(r.Context(), token) }}
	}
	ctx, cancel := context.WithCancel(r.Context())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() {
		a.awaitRevocation(ctx, token)
		cancel()
	})
	a.node.API.ServeHTTP(w, r.WithContext(ctx))
}

// awaitRevocation returns once the servers refuse the token, or ctx ends.
func (a *taskAPI) awaitRevocation(ctx context.Context, token string) {
	request := &model.GrantRequest{Secret: token}
	for retry.Sleep(ctx, watchAfter) {
		grant, err := rpc.ResolveToken.Call(ctx, a.node.Servers, request)
		if model.KindOf(err) == model.Denied {
			return
		} else if err == nil {
			request.Known = model.Hash(grant)
		}
	}
}

// recheckingWriter checks the token again before a blocking read answers, so that the
// answer holds nothing that was written after the token ended.
type recheckingWriter struct {
	http.ResponseWriter
	check   func() error
	checked bool
	refusal error
}

func (w *recheckingWriter) refused() bool {
	if !w.checked {
		w.checked = true
		if w.refusal = w.check(); w.refusal != nil {
			clear(w.Header())
			refuse(w.ResponseWriter, w.refusal)
		}
	}
	return w.refusal != nil
}

func (w *recheckingWriter) WriteHeader(status int) {
	if !w.refused() {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *recheckingWriter) Write(p []byte) (int, error) {
	if w.refused() {
		// An error would make a proxy drop the connection, and the refusal with it.
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

// FlushError and Unwrap are for http.ResponseController.
func (w *recheckingWriter) FlushError() error {
	if w.refused() {
		return w.refusal
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *recheckingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
