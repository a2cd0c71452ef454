// Package engine is the connection to one dockerd or podman service.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover/drover/internal/retry"
)

// fallbackTime is the part of a call's time that is kept for acting without the engine.
const fallbackTime = 1500 * time.Millisecond

const idleTimeout = 30 * time.Second

// ErrUnreachable marks a failure to connect.
var ErrUnreachable = errors.New("cannot reach the engine")

// Engine is one dockerd or podman service. It connects on first use.
type Engine struct {
	*client.Client
	Endpoint string
	// raw serves the requests that Client has no method for.
	raw        *http.Client
	negotiator *negotiator
	// options are those of a client that connects by itself, and dial is how that does it.
	options []client.Opt
	dial    func(context.Context) (net.Conn, error)
}

// New connects on first use. The TLS files may all be empty.
func New(endpoint, caFile, certFile, keyFile string) (*Engine, error) {
	options := []client.Opt{client.WithHost(endpoint)}
	if caFile+certFile+keyFile != "" {
		options = append(options, client.WithTLSClientConfig(caFile, certFile, keyFile))
	}
	direct, err := client.New(options...)
	if err != nil {
		return nil, fmt.Errorf("endpoint %s: %w", endpoint, err)
	}
	e := &Engine{Endpoint: endpoint, options: options, dial: direct.Dialer()}
	e.negotiator = &negotiator{Transport: &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return e.dial(ctx) },
		DisableCompression: true, IdleConnTimeout: idleTimeout,
	}}
	e.raw = &http.Client{Transport: e.negotiator, CheckRedirect: client.CheckRedirect}
	e.Client, err = client.New(client.WithHost(endpoint), client.WithHTTPClient(e.raw), client.WithAPIVersion(client.MaxAPIVersion))
	return e, err
}

// Close drops the connections.
func (e *Engine) Close() { e.negotiator.CloseIdleConnections() }

// SocketExists is also true for an endpoint that is not a Unix socket.
func (e *Engine) SocketExists() bool {
	path, isFile := strings.CutPrefix(e.Endpoint, "unix://")
	if !isFile {
		return true
	}
	_, err := os.Stat(path)
	return !errors.Is(err, os.ErrNotExist)
}

// RootProcess returns who listens on the engine's socket, or 0 unless that is a process of root's that the agent can see.
func (e *Engine) RootProcess(ctx context.Context) int {
	if pid, uid := e.peer(ctx); uid == 0 {
		return pid
	}
	return 0
}

// Inspect describes a container, by its ID or name.
func (e *Engine) Inspect(ctx context.Context, id string) (*container.InspectResponse, error) {
	found, err := e.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	// podman reads the container's process from /proc, and fails if that ends meanwhile.
	if errdefs.IsInternal(err) && retry.Sleep(ctx, 100*time.Millisecond) {
		found, err = e.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	}
	if c := found.Container; err == nil && (c.State == nil || c.Config == nil) {
		err = errors.New("the engine's description of the container is incomplete")
	}
	return &found.Container, err
}

// Remove succeeds if there is no such container.
func (e *Engine) Remove(ctx context.Context, id string) error {
	for first := true; ; first = false {
		_, err := e.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		if err == nil || errdefs.IsNotFound(err) {
			return nil
		}
		// A conflict is another removal, which is about to finish. And podman
		// fails the call in which it finds that the container's monitor has died.
		mayPass := errdefs.IsConflict(err) || first && errdefs.IsInternal(err)
		if !mayPass || !retry.Sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}

// Request is a call of the engine's API. Its path may begin with a version.
type Request struct {
	Method, Path string
	Query        url.Values
	// Auth is the X-Registry-Auth header, and Body is sent as JSON.
	Auth string
	Body any
}

// Send returns the body of a successful response.
func (e *Engine) Send(ctx context.Context, r Request) (io.ReadCloser, error) {
	resp, err := e.do(ctx, r)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

func (e *Engine) do(ctx context.Context, r Request) (*http.Response, error) {
	var body bytes.Buffer
	if r.Body != nil {
		if err := json.NewEncoder(&body).Encode(r.Body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.Method, "http://"+client.DummyHost+r.Path+"?"+r.Query.Encode(), &body)
	if err != nil {
		return nil, err
	}
	if req.Header.Set("Content-Type", "application/json"); r.Auth != "" {
		req.Header.Set("X-Registry-Auth", r.Auth)
	}
	resp, err := e.raw.Do(req)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w at %s: %w", ErrUnreachable, e.Endpoint, errors.Unwrap(err)))
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp, nil
	}
	defer resp.Body.Close()
	var refusal struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&refusal) // the status will do
	if resp.StatusCode == http.StatusNotFound {
		return nil, errdefs.ErrNotFound.WithMessage(cmp.Or(refusal.Message, resp.Status))
	}
	return nil, errors.New(cmp.Or(refusal.Message, resp.Status))
}

// Call decodes the response into answer.
func (e *Engine) Call(ctx context.Context, r Request, answer any) error {
	body, err := e.Send(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(answer)
}

// WithDeadline bounds calls to the engine so that the caller has time left to act without it.
// With forced set, the container was already ended without the engine, which gets only a moment.
func WithDeadline(ctx context.Context, forced bool) (context.Context, context.CancelFunc) {
	if forced {
		return context.WithTimeout(ctx, fallbackTime)
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) > 2*fallbackTime {
		return context.WithDeadline(ctx, deadline.Add(-fallbackTime))
	}
	return context.WithCancel(ctx)
}

// Simplify gives a timeout or a failure to connect a fixed text, so that repeats make one task event.
func (e *Engine) Simplify(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the engine at %s does not answer: %w", e.Endpoint, context.DeadlineExceeded)
	case client.IsErrConnectionFailed(err):
		return fmt.Errorf("%w at %s", ErrUnreachable, e.Endpoint)
	}
	return err
}
