package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/command/internal/ptr"

	"github.com/hashicorp/nomad/api"
)

const (
	pageSize       = 250
	requestTimeout = 2 * time.Minute
)

// A reader sends GET requests to a cluster. The source is reached only through one, so
// it is never written to.
type reader struct {
	side  string // "source" or "target"
	query func(path string, out any, q *api.QueryOptions) (*api.QueryMeta, error)

	region  string
	servers []string // their raft IDs
	drover  bool
	acls    bool
}

// A requestError is an answer other than success, or none at all.
type requestError struct {
	side   string
	status int // 0 without an answer
	text   string
}

func (e *requestError) Error() string { return "the " + e.side + " " + e.text }

func (r *reader) wrapError(err error) error {
	if err == nil {
		return nil
	}
	if response, ok := errors.AsType[api.UnexpectedResponseError](err); ok {
		return &requestError{r.side, response.StatusCode(), fmt.Sprintf("answered %d: %s", response.StatusCode(), strings.TrimSpace(response.Body()))}
	}
	return &requestError{r.side, 0, "gave no usable answer: " + err.Error()}
}

func hasStatus(err error, statuses ...int) bool {
	failure, ok := errors.AsType[*requestError](err)
	return ok && slices.Contains(statuses, failure.status)
}

// isFatal reports whether an error would recur for every object, and so ends the run.
func isFatal(err error) bool {
	_, answered := errors.AsType[*requestError](err)
	return err != nil && (!answered || strings.Contains(err.Error(), "No cluster leader") || hasStatus(err, 0, http.StatusUnauthorized,
		http.StatusForbidden, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout))
}

func (r *reader) request(ctx context.Context, path string, out any, q api.QueryOptions) (*api.QueryMeta, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	q.Namespace = cmp.Or(q.Namespace, api.DefaultNamespace)
	meta, err := r.query("/v1/"+path, out, q.WithContext(ctx))
	return meta, r.wrapError(err)
}

// get returns nil for an object that does not exist.
func get[T any](ctx context.Context, r *reader, namespace, path string) (*T, error) {
	var value *T
	if _, err := r.request(ctx, path, &value, api.QueryOptions{Namespace: namespace}); err != nil && !hasStatus(err, http.StatusNotFound) {
		return nil, err
	}
	return value, nil
}

// list reads every page.
func list[T any](ctx context.Context, r *reader, namespace, path string) (all []T, err error) {
	for next := ""; ; {
		var page []T
		meta, err := r.request(ctx, path, &page, api.QueryOptions{Namespace: namespace, PerPage: pageSize, NextToken: next})
		if err != nil {
			return nil, fmt.Errorf("listing /v1/%s: %w", path, err)
		}
		all = append(all, page...)
		switch meta.NextToken {
		case "":
			return all, nil
		case next:
			return nil, fmt.Errorf("listing /v1/%s: the %s gives the same page again", path, r.side)
		}
		next = meta.NextToken
	}
}

func escape(name string) string { return url.PathEscape(name) }

// newReader queries a cluster's region, servers and ACL setting. It requires a
// management token, since lists silently leave out what other tokens may not see.
func newReader(ctx context.Context, side string, client *api.Client) (*reader, error) {
	r := &reader{side: side, query: client.Raw().Query}
	_, err := r.request(ctx, "acl/tokens", new([]struct{}), api.QueryOptions{PerPage: 1})
	switch r.acls = err == nil; {
	case hasStatus(err, http.StatusForbidden):
		return nil, fmt.Errorf("the %s needs a management token: %w", side, err)
	case err != nil && !strings.Contains(err.Error(), "ACL support disabled"):
		return nil, err
	}
	var gossip api.ServerMembers
	if _, err := r.request(ctx, "agent/members", &gossip, api.QueryOptions{}); err != nil {
		return nil, err
	}
	r.region = gossip.ServerRegion
	for _, member := range gossip.Members {
		if member != nil && member.Tags["region"] == r.region {
			r.servers = append(r.servers, member.Tags["id"])
			r.drover = r.drover || member.Tags["drover"] != ""
		}
	}
	slices.Sort(r.servers)
	if len(r.servers) == 0 {
		return nil, fmt.Errorf("the %s names no server", side)
	}
	return r, nil
}

func (r *reader) hasOneOf(servers []string) bool {
	return slices.ContainsFunc(servers, func(id string) bool { return slices.Contains(r.servers, id) })
}

// A target is the Drover cluster that is written to.
type target struct {
	*reader
	client *api.Client
	// ownSecret is that of the token in use.
	ownSecret string
}

func newTarget(ctx context.Context, client *api.Client) (*target, error) {
	r, err := newReader(ctx, "target", client)
	if err != nil || !r.acls {
		return &target{reader: r, client: client}, err
	}
	own, err := get[api.ACLToken](ctx, r, "", "acl/token/self")
	return &target{r, client, ptr.Deref(own).SecretID}, err
}

// checkPair refuses a source that must not be copied to this target. The source may be nil.
func (t *target) checkPair(s *source) error {
	switch {
	case s != nil && t.hasOneOf(s.servers):
		return errors.New("the source and the target are the same cluster; -address or NOMAD_ADDR must name the Drover cluster")
	case !t.drover:
		return errors.New("the target is not a Drover cluster; -address or NOMAD_ADDR names the target, and -source-address the source")
	case s != nil && s.acls && !t.acls:
		return errors.New("the source has ACLs on and the target has not, so anyone could read what is copied; set acl.enabled on the target and bootstrap it")
	}
	return nil
}

// put returns the index of the write.
func (t *target) put(ctx context.Context, namespace, path string, in, out any) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	meta, err := t.client.Raw().Write("/v1/"+path, in, out, (&api.WriteOptions{Namespace: namespace}).WithContext(ctx))
	return ptr.Deref(meta).LastIndex, t.wrapError(err)
}

func (t *target) delete(ctx context.Context, namespace, path string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := t.client.Raw().Delete("/v1/"+path, nil, (&api.WriteOptions{Namespace: namespace}).WithContext(ctx))
	return t.wrapError(err)
}
