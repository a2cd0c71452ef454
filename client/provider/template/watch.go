package template

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	dep "github.com/hashicorp/consul-template/dependency"
	ct "github.com/hashicorp/consul-template/template"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/retry"
)

const (
	// queryPause limits how often data that keeps changing is read.
	queryPause = 100 * time.Millisecond
	filePause  = 2 * time.Second
)

// A watch is the goroutine that follows one source.
type watch struct {
	*engine
	query  query
	origin origin
	// held is set for a watch that only keeps a lease alive.
	held *lease

	namespace  string
	endpoint   *provide.Endpoint
	nomadToken func() string
	files      files

	updates  chan<- sourceUpdate
	failures int
}

// sourceUpdate is what a watch sends to its session.
type sourceUpdate struct {
	from *watch
	// found is nil if there is no data, or nothing new.
	found *sourceData
	// absent says that the data does not exist, and ended that a held lease is running out.
	absent, ended bool
	err           error
	failures      int
}

// sourceData is the result of one read.
type sourceData struct {
	data   any
	digest string
	lease  *lease
}

func (w *watch) run(ctx context.Context) {
	for ctx.Err() == nil {
		err := w.follow(ctx)
		if err == nil {
			return
		}
		w.failed(ctx, err)
		retry.Sleep(ctx, w.retryOf(w.origin).pause(w.failures))
	}
}

// follow returns nil once there is nothing left to follow.
func (w *watch) follow(ctx context.Context) (err error) {
	// The library trusts the shape of what servers send.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the answer cannot be understood: %v", cause)
		}
	}()
	if w.origin == fromDisk {
		return w.followFile(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	setLibraryDefaults()
	clients, err := w.connect(ctx)
	switch {
	case err != nil:
		return err
	case w.held != nil:
		w.keepLease(ctx, clients.Vault(), *w.held)
		w.send(ctx, sourceUpdate{ended: true})
		return nil
	case w.query.Func == "env":
		return w.found(ctx, w.endpoint.Token, nil)
	case w.query.readsSecret():
		return w.followSecret(ctx, clients)
	}
	return w.followIndex(ctx, clients)
}

// dependency returns a new one each time, since each has a state.
func (w *watch) dependency() (dep.Dependency, error) {
	out, err := w.query.evaluate(w.namespace, ct.NewBrain())
	return out.needs, err
}

func (w *watch) followIndex(ctx context.Context, clients *dep.ClientSet) error {
	needs, err := w.dependency()
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, needs.Stop)
	// A server that has just started may have older data than the file, so the first read
	// goes to the leader. After a failure, Consul is read without one.
	leaderless := w.origin == fromConsul && w.failures > 0
	options := dep.QueryOptions{AllowStale: w.MaxStale > 0 && leaderless, WaitTime: w.BlockQueryWait}
	for {
		next := time.Now().Add(queryPause)
		data, meta, err := needs.Fetch(clients, new(options))
		if err != nil {
			return err
		}
		if options.AllowStale && (meta.LastContact > w.MaxStale || max(meta.LastIndex, 1) < options.WaitIndex) {
			options.AllowStale, options.WaitIndex = false, 0
			continue
		}
		if data == nil && meta.BlockOnNil {
			w.send(ctx, sourceUpdate{absent: true})
		} else if err := w.found(ctx, data, nil); err != nil {
			return err
		}
		options.AllowStale, options.WaitIndex = w.MaxStale > 0, max(meta.LastIndex, 1)
		if !retry.Sleep(ctx, time.Until(next)) {
			return nil
		}
	}
}

func (w *watch) followFile(ctx context.Context) error {
	for {
		content, err := w.files.read(w.query.Args[0])
		if errors.Is(err, fs.ErrNotExist) {
			w.send(ctx, sourceUpdate{absent: true})
		} else if err != nil {
			return err
		} else if err := w.found(ctx, string(content), nil); err != nil {
			return err
		}
		if !retry.Sleep(ctx, filePause) {
			return nil
		}
	}
}

func (w *watch) found(ctx context.Context, data any, l *lease) error {
	compared := data
	if secret, ok := data.(*dep.Secret); ok && secret != nil {
		same := *secret
		same.RequestID, compared = "", &same
	}
	encoded, err := encode(compared)
	if err == nil {
		w.send(ctx, sourceUpdate{found: &sourceData{data, digest([]byte(encoded.Type), encoded.Data), l}})
	}
	return err
}

func (w *watch) failed(ctx context.Context, err error) {
	w.send(ctx, sourceUpdate{err: err, failures: w.failures + 1})
}

func (w *watch) send(ctx context.Context, n sourceUpdate) {
	if ctx.Err() != nil {
		return
	}
	n.from, w.failures = w, n.failures
	select {
	case w.updates <- n:
	case <-ctx.Done():
	}
}
