package container

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/internal/retry"
)

// ownTurn is the part of a call's time that is kept for acting without the engine.
const ownTurn = 1500 * time.Millisecond

var errUnreachable = errors.New("cannot reach the engine")

// engine is one dockerd or podman service. It connects on first use.
type engine struct {
	*client.Client
	endpoint string
	// plain serves the requests that Client has no words for.
	plain *http.Client
}

func (d *Driver) connect() error {
	endpoints := maps.Clone(d.plugin.Sockets)
	endpoints[plugin.DefaultSocket] = cmp.Or(d.plugin.Endpoint, d.front.usualEndpoint())
	d.engines = map[string]*engine{}
	for name, endpoint := range endpoints {
		options := []client.Opt{client.WithHost(endpoint)}
		if p := d.plugin; p.TLSCert+p.TLSKey+p.TLSCA != "" {
			options = append(options, client.WithTLSClientConfig(p.TLSCA, p.TLSCert, p.TLSKey))
		}
		api, err := client.New(options...)
		if err != nil {
			return fmt.Errorf("endpoint %s: %w", endpoint, err)
		}
		dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return api.Dialer()(ctx) }
		d.engines[name] = &engine{Client: api, endpoint: endpoint, plain: &http.Client{Transport: &http.Transport{DialContext: dial}}}
	}
	return nil
}

func (d *Driver) engineAt(socket string) (*engine, error) {
	if e := d.engines[cmp.Or(socket, plugin.DefaultSocket)]; e != nil {
		return e, nil
	}
	return nil, invalidf("the %s plugin of this node has no socket named %q", d.Name(), socket)
}

func (e *engine) close() {
	e.Close()
	e.plain.CloseIdleConnections()
}

// socketExists is true of an endpoint that is no file.
func (e *engine) socketExists() bool {
	path, isFile := strings.CutPrefix(e.endpoint, "unix://")
	if !isFile {
		return true
	}
	_, err := os.Stat(path)
	return !errors.Is(err, os.ErrNotExist)
}

func (e *engine) inspect(ctx context.Context, id string) (*container.InspectResponse, error) {
	found, err := e.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if c := found.Container; err == nil && (c.State == nil || c.Config == nil) {
		err = errors.New("the engine's description of the container is incomplete")
	}
	return &found.Container, err
}

// remove succeeds if there is no such container.
func (e *engine) remove(ctx context.Context, id string) error {
	for {
		_, err := e.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		if err == nil || errdefs.IsNotFound(err) {
			return nil
		}
		// A conflict is another removal, which is about to finish.
		if !errdefs.IsConflict(err) || !retry.Sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}

// killAndRemove kills first, since podman gives a running container ten seconds.
func (e *engine) killAndRemove(ctx context.Context, id string) error {
	_, _ = e.ContainerKill(ctx, id, client.ContainerKillOptions{Signal: "KILL"}) // the removal tells
	return e.remove(ctx, id)
}

// request is a call of the engine's API. Its path may begin with a version.
type request struct {
	method, path string
	query        url.Values
	auth         string
	body         any
}

func (e *engine) send(ctx context.Context, r request) (io.ReadCloser, error) {
	var body bytes.Buffer
	if r.body != nil {
		if err := json.NewEncoder(&body).Encode(r.body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, "http://"+client.DummyHost+r.path+"?"+r.query.Encode(), &body)
	if err != nil {
		return nil, err
	}
	if req.Header.Set("Content-Type", "application/json"); r.auth != "" {
		req.Header.Set("X-Registry-Auth", r.auth)
	}
	resp, err := e.plain.Do(req)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w at %s: %w", errUnreachable, e.endpoint, errors.Unwrap(err)))
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	var refusal struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&refusal) // the status will do
	if resp.StatusCode == http.StatusNotFound {
		return nil, errdefs.ErrNotFound.WithMessage(cmp.Or(refusal.Message, resp.Status))
	}
	return nil, errors.New(cmp.Or(refusal.Message, resp.Status))
}

func (e *engine) call(ctx context.Context, r request, answer any) error {
	body, err := e.send(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(answer)
}

// enginesTurn ends early enough for the caller to go on without the engine.
func enginesTurn(ctx context.Context, forced bool) (context.Context, context.CancelFunc) {
	if forced { // the engine has had its chance
		return context.WithTimeout(ctx, ownTurn)
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) > 2*ownTurn {
		return context.WithDeadline(ctx, deadline.Add(-ownTurn))
	}
	return context.WithCancel(ctx)
}

// plainly words a failure the same each time, so that it makes one task event.
func (e *engine) plainly(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the engine at %s does not answer: %w", e.endpoint, context.DeadlineExceeded)
	case client.IsErrConnectionFailed(err):
		return fmt.Errorf("%w at %s", errUnreachable, e.endpoint)
	}
	return err
}
