package template

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	dep "github.com/hashicorp/consul-template/dependency"
	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	vault "github.com/hashicorp/vault/api"

	"github.com/drover/drover/client/provide"
)

// callTimeout is what a request gets beyond the time for which it asks to block.
const callTimeout = 30 * time.Second

// placeholder is the address given to clients whose transport dials the real one.
const placeholder = "http://localhost"

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// connect returns clients for one origin, whose requests end with ctx.
//
// consul-template's own clients take addresses and tokens from the agent's environment, and cannot
// be interrupted. It accepts no others, so they are overwritten in place.
func (w *watch) connect(ctx context.Context) (*dep.ClientSet, error) {
	set := dep.NewClientSet()
	timeout := w.BlockQueryWait + w.BlockQueryWait/16 + callTimeout
	if w.origin == fromNomad {
		own, err := api.NewClient(&api.Config{
			Address: placeholder, Namespace: w.namespace,
			HttpClient: &http.Client{Transport: withContext(ctx, w.serveInProcess), Timeout: timeout},
		})
		if err = cmp.Or(err, set.CreateNomadClient(&dep.CreateNomadClientInput{Address: placeholder})); err == nil {
			overwrite(set.Nomad(), own)
		}
		return set, err
	}
	address, transport, err := w.transport(ctx)
	if err != nil {
		return nil, err
	}
	if w.origin == fromConsul {
		own, err := consul.NewClient(&consul.Config{
			Address: address, Scheme: "http",
			HttpClient: &http.Client{Transport: withContext(ctx, asConsulUser(w.endpoint, transport)), Timeout: timeout},
		})
		if err = cmp.Or(err, set.CreateConsulClient(&dep.CreateConsulClientInput{Address: placeholder})); err == nil {
			overwrite(set.Consul(), own)
		}
		return set, err
	}
	own, err := vault.NewClient(&vault.Config{Address: address, Timeout: callTimeout, HttpClient: &http.Client{
		Transport: withContext(ctx, requireMountInfo(transport)),
		// Vault's client follows a standby's redirect itself.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err = cmp.Or(err, set.CreateVaultClient(&dep.CreateVaultClientInput{Address: placeholder})); err != nil {
		return nil, err
	}
	own.SetHeaders(http.Header{vault.RequestHeaderName: {"true"}})
	own.SetToken(w.endpoint.Token)
	if w.endpoint.Namespace != "" {
		own.SetNamespace(w.endpoint.Namespace)
	}
	overwrite(set.Vault(), own)
	return set, nil
}

// overwrite copies a client that has not been used yet, and so holds no lock.
func overwrite[T any](target, source *T) {
	reflect.ValueOf(target).Elem().Set(reflect.ValueOf(source).Elem())
}

func (w *watch) transport(ctx context.Context) (address string, transport *http.Transport, err error) {
	to := w.endpoint
	switch {
	case to == nil && w.origin == fromVault:
		return "", nil, errors.New("the task has no Vault token; it needs a vault block")
	case to == nil:
		return "", nil, errors.New("the task has no access to Consul on this node")
	}
	dialer := &net.Dialer{Timeout: callTimeout}
	transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, IdleConnTimeout: 5 * time.Second}
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	if socket, ok := strings.CutPrefix(to.Address, "unix://"); ok {
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", socket)
		}
		return placeholder, transport, nil
	}
	transport.TLSClientConfig, err = consul.SetupTLSConfig(&consul.TLSConfig{
		Address: to.ServerName, CAFile: to.CAFile, CAPath: to.CAPath,
		CertFile: to.CertFile, KeyFile: to.KeyFile, InsecureSkipVerify: to.SkipVerify,
	})
	return to.Address, transport, err
}

// asConsulUser replaces whatever credentials Consul's client found in the environment.
func asConsulUser(to *provide.Endpoint, transport http.RoundTripper) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		if r.Header.Del("X-Consul-Token"); to.Token != "" {
			r.Header.Set("X-Consul-Token", to.Token)
		}
		if to.BasicAuth != "" {
			name, password, _ := strings.Cut(to.BasicAuth, ":")
			r.SetBasicAuth(name, password)
		}
		if values := r.URL.Query(); to.Namespace != "" && !values.Has("ns") {
			values.Set("ns", to.Namespace)
			r.URL.RawQuery = values.Encode()
		}
		return transport.RoundTrip(r)
	}
}

// requireMountInfo fails a request that follows a failed lookup of the mount's type.
// consul-template would assume version 1 of the KV engine, and read the wrong path.
func requireMountInfo(transport http.RoundTripper) roundTripper {
	var unknown atomic.Pointer[error]
	return func(r *http.Request) (*http.Response, error) {
		response, err := transport.RoundTrip(r)
		switch {
		case strings.Contains(r.URL.Path, "/sys/internal/ui/mounts/") && err != nil:
			unknown.Store(&err)
		case strings.Contains(r.URL.Path, "/sys/internal/ui/mounts/"):
			unknown.Store(nil)
			if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
				unknown.Store(new(errors.New(response.Status)))
			}
		case err == nil && response.StatusCode < http.StatusInternalServerError && unknown.Load() != nil:
			response.Body.Close()
			return nil, fmt.Errorf("asking for the kind of its mount: %w", *unknown.Load())
		}
		return response, err
	}
}

// withContext also cancels each request when ctx ends.
func withContext(ctx context.Context, next roundTripper) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		both, cancel := context.WithCancel(r.Context())
		forget := context.AfterFunc(ctx, cancel)
		finish := func() {
			forget()
			cancel()
		}
		response, err := next(r.Clone(both))
		if err != nil {
			finish()
			return nil, err
		}
		response.Body = finishingBody{response.Body, finish}
		return response, nil
	}
}

type finishingBody struct {
	io.ReadCloser
	finish func()
}

func (b finishingBody) Close() error {
	defer b.finish()
	return b.ReadCloser.Close()
}

// serveInProcess asks the agent's own API, as the task.
func (w *watch) serveInProcess(r *http.Request) (*http.Response, error) {
	if token := w.nomadToken(); token != "" {
		r.Header.Set("X-Nomad-Token", token)
	}
	r.Header.Del("Accept-Encoding")
	r.RemoteAddr, r.RequestURI, r.Body = "127.0.0.1:0", r.URL.RequestURI(), http.NoBody
	written := &recorder{header: http.Header{}, code: http.StatusOK}
	w.node.API.ServeHTTP(written, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: written.code, Header: written.header, Request: r,
		Body: io.NopCloser(written), ContentLength: int64(written.Len()),
	}, nil
}

type recorder struct {
	bytes.Buffer
	header http.Header
	code   int
}

func (r *recorder) Header() http.Header  { return r.header }
func (r *recorder) WriteHeader(code int) { r.code = code }
