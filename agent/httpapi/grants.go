package httpapi

import (
	"context"
	"fmt"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/auth"
)

const (
	cachedGrants = 512
	// resolveTimeout is how long a client waits for the servers to answer about a token.
	resolveTimeout = 10 * time.Second
	resolvePause   = 250 * time.Millisecond
)

// grants turns secrets into callers. A server reads its own state, and a client asks the leader.
type grants struct {
	*Config
	// rules holds *acl.Rules, by the hashes of their policies.
	rules *lru.Cache
	// confirmed holds a client's confirmations, by the hash of the secret.
	confirmed *lru.Cache
}

type confirmation struct {
	grant *model.Grant
	at    time.Time
}

func newGrants(config *Config) *grants {
	// These fail only for a size of 0.
	rules, _ := lru.New(cachedGrants)
	confirmed, _ := lru.New(cachedGrants)
	return &grants{config, rules, confirmed}
}

// resolve reads a token as the leader would. With stale, a follower's own copy will do if it has the token.
func (g *grants) resolve(ctx context.Context, secret string, stale bool) (*caller, error) {
	if g.Server == nil {
		return g.compile(g.askOrRecall(ctx, secret))
	}
	if stale {
		if found, err := g.compile(g.Server.Auth.Grant(secret)); err == nil {
			return found, nil
		}
	}
	g.Server.Core.CatchUp(ctx)
	return g.compile(g.Server.Auth.Grant(secret))
}

// askOrRecall falls back on a recent answer only while no server gives one.
func (g *grants) askOrRecall(ctx context.Context, secret string) (*model.Grant, error) {
	grant, err := g.ask(ctx, &model.GrantRequest{Secret: secret})
	if err == nil || model.KindOf(err) == model.Denied {
		return grant, err
	}
	if cached, ok := g.confirmed.Get(model.Hash(secret)); ok {
		if last := cached.(confirmation); time.Since(last.at) < g.Agent.ACL.TokenTTL && !last.grant.Expired(time.Now()) {
			return last.grant, nil
		}
	}
	// The kind is dropped, so that this never reads as an unknown allocation.
	return nil, model.Unavailable.Errorf("cannot check the token: %v", err)
}

func (g *grants) ask(ctx context.Context, request *model.GrantRequest) (*model.Grant, error) {
	if g.Server != nil {
		return g.Server.Auth.AwaitGrant(ctx, request)
	}
	patience := resolveTimeout
	if request.Known != "" {
		patience += auth.MaxGrantWait
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	grant, err := g.Client.ResolveToken(ctx, request)
	if err == nil {
		g.confirmed.Add(model.Hash(request.Secret), confirmation{grant, time.Now()})
	} else if model.KindOf(err) == model.Denied {
		g.confirmed.Remove(model.Hash(request.Secret))
	}
	return grant, err
}

// watch checks each change of a caller, and returns the first error. A client that
// hears from no server gives up after token_ttl.
func (g *grants) watch(ctx context.Context, secret string, known *caller, check func(*caller) error) error {
	var unheardSince time.Time
	for ctx.Err() == nil {
		switch next, err := g.next(ctx, secret, known, unheardSince.IsZero()); {
		case err == nil:
			if err := check(next); err != nil {
				return err
			}
			known, unheardSince = next, time.Time{}
		case model.KindOf(err) == model.Denied, known.Expired(time.Now()):
			return model.ErrDenied
		case unheardSince.IsZero():
			unheardSince = time.Now()
		case time.Since(unheardSince) >= g.Agent.ACL.TokenTTL:
			return fmt.Errorf("cannot check the token: %w", err)
		default:
			select {
			case <-time.After(resolvePause):
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

func (g *grants) next(ctx context.Context, secret string, known *caller, awaitChange bool) (*caller, error) {
	if !known.Expires.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, known.Expires)
		defer cancel()
	}
	request := &model.GrantRequest{Secret: secret}
	if awaitChange {
		request.Known = model.Hash(known.Grant)
	}
	return g.compile(g.ask(ctx, request))
}

func (g *grants) compile(grant *model.Grant, err error) (*caller, error) {
	if err != nil {
		return nil, err
	}
	var key strings.Builder
	for _, policy := range grant.Policies {
		key.WriteString(policy.RulesHash)
	}
	if cached, ok := g.rules.Get(key.String()); ok {
		return &caller{grant, cached.(*acl.Rules)}, nil
	}
	var all []acl.Rule
	for _, policy := range grant.Policies {
		rules, err := acl.Parse(policy.Rules)
		if err != nil {
			// Going on without it could drop a deny.
			return nil, fmt.Errorf("this agent cannot read policy %q: %w", policy.Name, err)
		}
		all = append(all, rules...)
	}
	sum := acl.Combine(all)
	g.rules.Add(key.String(), sum)
	return &caller{grant, sum}, nil
}
