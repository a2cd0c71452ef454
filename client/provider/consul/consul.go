// Package consul is an agent's side of its Consul agent: registrations, tokens,
// the node's attributes, and the search for servers.
package consul

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/retry"
)

// Agent is a client for a Consul agent.
type Agent struct {
	api      *consulapi.Client
	endpoint provide.Endpoint
	timeout  time.Duration
	logger   hclog.Logger
}

// New reads the endpoint's TLS files, and makes no request. The timeout bounds each call.
func New(endpoint provide.Endpoint, timeout time.Duration, logger hclog.Logger) (*Agent, error) {
	config := &consulapi.Config{
		Address: endpoint.Address, Scheme: "http", Token: endpoint.Token, Namespace: endpoint.Namespace,
		TLSConfig: consulapi.TLSConfig{
			Address: endpoint.ServerName, CAFile: endpoint.CAFile, CAPath: endpoint.CAPath,
			CertFile: endpoint.CertFile, KeyFile: endpoint.KeyFile, InsecureSkipVerify: endpoint.SkipVerify,
		},
	}
	if endpoint.BasicAuth != "" {
		user, password, _ := strings.Cut(endpoint.BasicAuth, ":")
		config.HttpAuth = &consulapi.HttpBasicAuth{Username: user, Password: password}
	}
	client, err := consulapi.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("consul: %w", err)
	}
	return &Agent{api: client, endpoint: endpoint, timeout: timeout, logger: logger}, nil
}

// call makes one bounded call. An empty token stands for the agent's own.
func (a *Agent) call(ctx context.Context, token string, do func(*consulapi.QueryOptions) error) error {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	err := do((&consulapi.QueryOptions{Token: token}).WithContext(ctx))
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%w at %s: %w", errUnreachable, a.endpoint.Address, failed.Err)
	}
	return err
}

func (a *Agent) get(ctx context.Context, path string, into any) error {
	return a.call(ctx, "", func(q *consulapi.QueryOptions) error {
		_, err := a.api.Raw().Query(path, into, q)
		return err
	})
}

var errUnreachable = errors.New("cannot reach Consul")

// refused reports whether Consul understood a call and said no.
func refused(err error) bool {
	status, ok := errors.AsType[consulapi.StatusError](err)
	return ok && status.Code/100 == 4 && status.Code != 429
}

// says reports whether Consul's answer holds one of the phrases. Most faults of a login have the status 500, as an outage has.
func says(err error, phrases ...string) bool {
	status, ok := errors.AsType[consulapi.StatusError](err)
	return ok && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(status.Body, phrase) })
}

// loginRefused also knows an identity with the wrong audience, issuer or dates, and a binding rule that does not fit it.
func loginRefused(err error) bool {
	return refused(err) || says(err, "error validating claims", "bind name for bind target")
}

// unverified reports whether Consul could not verify an identity's signature, by a JWKS URL, by fixed keys or by OIDC discovery.
func unverified(err error) bool {
	return says(err, "error verifying token", "no known key", "error validating signature")
}

// tokenUnknown reports whether Consul does not know the token of a call, as after its deletion.
func tokenUnknown(err error) bool {
	return refused(err) && strings.Contains(err.Error(), "ACL not found")
}

// SetScriptResult renews a TTL check.
func (a *Agent) SetScriptResult(ctx context.Context, token, checkID, status, output string) error {
	return a.call(ctx, token, func(q *consulapi.QueryOptions) error { return a.api.Agent().UpdateTTLOpts(checkID, output, status, q) })
}

const (
	firstPause = 250 * time.Millisecond
	// idlePause is how often a Consul agent that nothing waits for is asked again.
	idlePause = 15 * time.Second
	// busyPause is the longest pause while a task or a service waits.
	busyPause = 2 * time.Second
)

// While a task or a service waits, a failed call is repeated sooner.
var (
	busyBackoff = retry.Backoff{First: firstPause, Max: busyPause}
	idleBackoff = retry.Backoff{First: firstPause, Max: idlePause}
)

// nextDelay is for a loop whose longest pause changes as it goes. It stops
// counting at the limit, so that the pause grows on from there if the limit rises.
func nextDelay(doublings *int, longest time.Duration) time.Duration {
	delay := retry.Backoff{First: firstPause, Max: longest}.Delay(*doublings)
	if delay < longest {
		*doublings++
	}
	return delay
}
