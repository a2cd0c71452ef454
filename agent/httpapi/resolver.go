package httpapi

import (
	"context"
	"fmt"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const (
	cachedGrants = 512
	// resolveTimeout is how long a client waits for the servers to answer about a token.
	resolveTimeout = 10 * time.Second
	resolvePause   = 250 * time.Millisecond
)

// resolver turns secrets into callers. A server reads its own state, and a client asks the leader.
type resolver struct {
	*Config
	// rules holds *acl.Rules, by the hashes of their policies.
	rules *lru.Cache
	// grants holds a cachedGrant for each token that a client has resolved, by the hash of the secret.
	grants *lru.Cache
}

type cachedGrant struct {
	grant *model.Grant
	at    time.Time
}

func newResolver(config *Config) *resolver {
	// These fail only for a size of 0.
	rules, _ := lru.New(cachedGrants)
	grants, _ := lru.New(cachedGrants)
	return &resolver{config, rules, grants}
}

// resolve reads a token as the leader would. With stale, a follower's own copy will do if it has the token.
func (r *resolver) resolve(ctx context.Context, secret string, stale bool) (*Caller, error) {
	if r.Server == nil {
		return r.compile(r.askOrUseCache(ctx, secret))
	}
	if stale {
		if found, err := r.compile(r.Server.Grants.Grant(secret)); err == nil {
			return found, nil
		}
	}
	r.Server.CatchUp(ctx)
	return r.compile(r.Server.Grants.Grant(secret))
}

// askOrUseCache falls back on a recent answer only while no server gives one.
func (r *resolver) askOrUseCache(ctx context.Context, secret string) (*model.Grant, error) {
	grant, err := r.ask(ctx, &model.GrantRequest{Secret: secret})
	if err == nil || model.KindOf(err) == model.Denied {
		return grant, err
	}
	if cached, ok := r.grants.Get(model.Hash(secret)); ok {
		if last := cached.(cachedGrant); time.Since(last.at) < r.TokenTTL && !last.grant.Expired(time.Now()) {
			return last.grant, nil
		}
	}
	// The kind is replaced, since model.NotFound would have the request forwarded as one for an unknown allocation.
	return nil, model.Unavailable.Errorf("cannot check the token: %v", err)
}

func (r *resolver) ask(ctx context.Context, in *model.GrantRequest) (*model.Grant, error) {
	if r.Server != nil {
		return r.Server.Grants.AwaitGrant(ctx, in)
	}
	timeout := resolveTimeout
	if in.Known != "" {
		timeout += model.MaxGrantWait
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	grant, err := r.Client.ResolveToken(ctx, in)
	if err == nil {
		r.grants.Add(model.Hash(in.Secret), cachedGrant{grant, time.Now()})
	} else if model.KindOf(err) == model.Denied {
		r.grants.Remove(model.Hash(in.Secret))
	}
	return grant, err
}

// watch calls check whenever the token's grant changes, and returns the first
// error. A client that hears from no server gives up after token_ttl.
func (r *resolver) watch(ctx context.Context, secret string, known *Caller, check func(*Caller) error) error {
	var failingSince time.Time
	for ctx.Err() == nil {
		switch next, err := r.next(ctx, secret, known, failingSince.IsZero()); {
		case err == nil:
			if err := check(next); err != nil {
				return err
			}
			known, failingSince = next, time.Time{}
		case model.KindOf(err) == model.Denied, known.Expired(time.Now()):
			return model.ErrDenied
		case failingSince.IsZero():
			failingSince = time.Now()
		case time.Since(failingSince) >= r.TokenTTL:
			return fmt.Errorf("cannot check the token: %w", err)
		default:
			retry.Sleep(ctx, resolvePause)
		}
	}
	return ctx.Err()
}

func (r *resolver) next(ctx context.Context, secret string, known *Caller, awaitChange bool) (*Caller, error) {
	if !known.Expires.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, known.Expires)
		defer cancel()
	}
	in := &model.GrantRequest{Secret: secret}
	if awaitChange {
		in.Known = model.Hash(known.Grant)
	}
	return r.compile(r.ask(ctx, in))
}

func (r *resolver) compile(grant *model.Grant, err error) (*Caller, error) {
	if err != nil {
		return nil, err
	}
	var key strings.Builder
	for _, policy := range grant.Policies {
		key.WriteString(policy.RulesHash)
	}
	if cached, ok := r.rules.Get(key.String()); ok {
		return &Caller{grant, cached.(*acl.Rules)}, nil
	}
	var all []acl.Rule
	for _, policy := range grant.Policies {
		rules, err := acl.Parse(policy.Rules)
		if err != nil {
			// Skipping the policy could drop a deny rule.
			return nil, fmt.Errorf("this agent cannot read policy %q: %w", policy.Name, err)
		}
		all = append(all, rules...)
	}
	sum := acl.Combine(all)
	r.rules.Add(key.String(), sum)
	return &Caller{grant, sum}, nil
}
