package engine

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"sync/atomic"

	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"
)

// versionInPath does not match libpod's version, which has three numbers.
var versionInPath = regexp.MustCompile(`/v1\.\d+/`)

// negotiator sends each request in the newest version of Docker's API that both sides know.
// The client library would settle that once, though an engine can be replaced at any time.
type negotiator struct {
	*http.Transport
	agreed atomic.Pointer[string]
}

// version is empty until the engine has answered.
func (n *negotiator) version() string { return *cmp.Or(n.agreed.Load(), new(string)) }

// learn reads the header in which every answer, a refusal too, gives the engine's newest version.
func (n *negotiator) learn(resp *http.Response) {
	version := cmp.Or(resp.Header.Get("Api-Version"), n.version(), client.MaxAPIVersion)
	if versions.GreaterThan(version, client.MaxAPIVersion) {
		version = client.MaxAPIVersion
	}
	n.agreed.Store(&version)
}

// RoundTrip repeats a request that an engine of another version has refused.
func (n *negotiator) RoundTrip(req *http.Request) (*http.Response, error) {
	at := versionInPath.FindStringIndex(req.URL.Path)
	if at == nil {
		return n.Transport.RoundTrip(req)
	}
	repeatable := req.Body == nil || req.Body == http.NoBody || req.GetBody != nil
	if n.version() == "" || !repeatable {
		if err := n.ask(req, req.URL.Path[:at[0]]); err != nil {
			if req.Body != nil {
				req.Body.Close()
			}
			return nil, err
		}
	}
	for body, again := req.Body, repeatable; ; again = false {
		version, sent := n.version(), req.Clone(req.Context())
		sent.URL.Path, sent.Body = req.URL.Path[:at[0]]+"/v"+version+"/"+req.URL.Path[at[1]:], body
		resp, err := n.Transport.RoundTrip(sent)
		if err != nil {
			return nil, err
		}
		if n.learn(resp); !again || resp.StatusCode != http.StatusBadRequest || n.version() == version {
			return resp, nil
		}
		if resp.Body.Close(); req.GetBody != nil {
			if body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

func (n *negotiator) ask(before *http.Request, root string) error {
	ping, err := http.NewRequestWithContext(before.Context(), http.MethodGet, "http://"+client.DummyHost+root+"/_ping", nil)
	if err != nil {
		return err
	}
	ping.Host = before.Host
	resp, err := n.Transport.RoundTrip(ping)
	if err != nil {
		return err
	}
	n.learn(resp)
	return resp.Body.Close()
}

// ClientVersion is the version of the API in which the engine was last spoken to.
func (e *Engine) ClientVersion() string { return cmp.Or(e.negotiator.version(), client.MaxAPIVersion) }

// ExecAttach uses a client of its own, since the library sends this one request past the transport.
func (e *Engine) ExecAttach(ctx context.Context, id string, options client.ExecAttachOptions) (client.ExecAttachResult, error) {
	direct, err := client.New(append([]client.Opt{client.WithAPIVersion(e.ClientVersion())}, e.options...)...)
	if err != nil {
		return client.ExecAttachResult{}, err
	}
	defer direct.Close()
	return direct.ExecAttach(ctx, id, options)
}

// Check fails unless the engine answers in a version that the driver speaks. The identity
// changes if another release or, as far as the socket tells, another process answers.
func (e *Engine) Check(ctx context.Context) (identity string, _ error) {
	resp, err := e.do(ctx, Request{Method: http.MethodGet, Path: "/v" + e.ClientVersion() + "/_ping"})
	if err != nil {
		return "", err
	}
	resp.Body.Close()
	if version := e.ClientVersion(); versions.LessThan(version, client.MinAPIVersion) {
		return "", fmt.Errorf("its API version is %s, and the driver needs %s", version, client.MinAPIVersion)
	}
	pid, uid := e.peer(ctx)
	return fmt.Sprintf("%s %s %d %d", resp.Header.Get("Server"), e.ClientVersion(), pid, uid), nil
}
