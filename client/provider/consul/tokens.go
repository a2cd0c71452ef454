package consul

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	consulapi "github.com/hashicorp/consul/api"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	tokensRecord = "consul-tokens"
	taskIdentity = "consul_default"
	signTimeout  = 10 * time.Second
	// keysLag is how long Consul is given to fetch the key that signed an identity.
	keysLag = time.Minute
	// logoutTimeout is how long an allocation's end waits for Consul.
	logoutTimeout = 2 * time.Second
	// expiryMargin keeps a token that is about to expire from being handed out.
	expiryMargin = 5 * time.Second
)

// Token is the result of a login. Its Secret is empty for a workload that has
// no identity for Consul, and goes by the agent's token.
type Token struct {
	Secret  string    `json:",omitempty"`
	Expires time.Time `json:",omitzero"`
}

// RenewAt is when to ask for the token again, or zero.
func (t Token) RenewAt() time.Time {
	if t.Expires.IsZero() {
		return t.Expires
	}
	return t.Expires.Add(-expiryMargin)
}

// Tokens holds those of one allocation.
type Tokens struct {
	client  *Client
	alloc   provide.Alloc
	allocID string

	// mu is held during a login or a logout, and guards what follows.
	mu   sync.Mutex
	held map[string]Token
	// unseen holds the time of each login whose token the Consul agent has yet to show.
	unseen map[string]time.Time
	// installed holds the secret that each task was last given in this run of the agent.
	installed map[string]string
	// loggedOut says that the saved record is out of date.
	loggedOut bool
}

// TokensOf returns the same Tokens until LogOut.
func (c *Client) TokensOf(alloc provide.Alloc) *Tokens {
	id := alloc.Look().Alloc.ID
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tokens[id] == nil {
		c.tokens[id] = &Tokens{client: c, alloc: alloc, allocID: id, held: c.loadTokens(alloc), unseen: map[string]time.Time{}, installed: map[string]string{}}
	}
	return c.tokens[id]
}

func (c *Client) loadTokens(alloc provide.Alloc) (held map[string]Token) {
	if _, err := alloc.Load(tokensRecord, &held); err != nil {
		c.logger.Error("cannot read an allocation's Consul tokens", "error", err)
	}
	return held
}

func taskKey(task string) string { return "task/" + task }

// ForService returns the token of a service, named both as the job spells it and after
// interpolation. It retries until ctx ends, and passes each failure to waiting.
func (t *Tokens) ForService(ctx context.Context, task, spelled, service string, waiting func(error)) (Token, bool) {
	identity := rpc.IdentityRequest{AllocID: t.allocID, Task: task, Service: spelled, ServiceAs: service}
	key := "service/" + task + "/" + service
	t.inherit(inheritedKey(task, spelled), key)
	for doublings := 0; ; {
		token, err := t.get(ctx, key, identity, t.client.options.ServiceAuthMethod)
		if err == nil || ctx.Err() != nil {
			return token, err == nil
		}
		longest := busyPause
		if waiting(err); loginRefused(err) {
			longest = idlePause
		}
		retry.Sleep(ctx, nextDelay(&doublings, longest))
	}
}

// Forget makes the next request for a token that Consul no longer knows a new login.
func (t *Tokens) Forget(token Token) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.held, func(_ string, held Token) bool { return held.Secret == token.Secret })
}

// forTask retries while Consul is unreachable, and fails if the login is refused or its signature stays unverified.
func (t *Tokens) forTask(ctx context.Context, task string) (Token, error) {
	for failures, keysDue := 0, time.Now().Add(keysLag); ; failures++ {
		token, err := t.loginTask(ctx, task)
		if !unverified(err) {
			keysDue = time.Now().Add(keysLag)
		}
		if err == nil || ctx.Err() != nil || loginRefused(err) || time.Now().After(keysDue) || model.KindOf(err) == model.Invalid {
			return token, err
		}
		t.alloc.WaitFor(task, fmt.Sprintf("a Consul token for task %q: %v", task, err))
		retry.Sleep(ctx, busyBackoff.Delay(failures))
	}
}

func (t *Tokens) loginTask(ctx context.Context, task string) (Token, error) {
	identity := rpc.IdentityRequest{AllocID: t.allocID, Task: task, Name: taskIdentity}
	return t.get(ctx, taskKey(task), identity, t.client.options.TaskAuthMethod)
}

// get returns a token that works at the Consul agent, as far as that can be told.
func (t *Tokens) get(ctx context.Context, key string, identity rpc.IdentityRequest, method string) (Token, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	token, found := t.held[key]
	if !found || token.expiring() || time.Since(t.unseen[key]) > TokenLag && t.client.deleted(ctx, token) {
		var err error
		if token, err = t.client.login(ctx, t.alloc, identity, method); err != nil {
			return token, err
		}
		if t.held == nil {
			t.held = map[string]Token{}
		}
		t.held[key], t.unseen[key] = token, time.Now()
		if err := t.alloc.Save(tokensRecord, t.held); err != nil {
			return token, err
		}
	}
	if _, isNew := t.unseen[key]; isNew {
		if err := t.client.awaitToken(ctx, token); err != nil {
			return token, err
		}
		delete(t.unseen, key)
	}
	return token, nil
}

func (c *Client) login(ctx context.Context, alloc provide.Alloc, identity rpc.IdentityRequest, method string) (token Token, err error) {
	signing, cancel := context.WithTimeout(ctx, signTimeout)
	defer cancel()
	signed, err := c.node.LoginIdentity(signing, alloc, &identity)
	if model.KindOf(err) == model.NotFound {
		return token, nil
	} else if err != nil {
		return token, fmt.Errorf("getting the workload identity: %w", err)
	}
	asked := time.Now()
	// A login that is cut short could leave a token that nobody knows of.
	err = c.call(context.WithoutCancel(ctx), "", func(q *consulapi.QueryOptions) error {
		params := &consulapi.ACLLoginParams{AuthMethod: method, BearerToken: signed, Meta: map[string]string{"alloc_id": identity.AllocID}}
		given, _, err := c.api.ACL().Login(params, new(consulapi.WriteOptions).WithContext(q.Context()))
		if err != nil {
			return err
		} else if given.SecretID == "" {
			return errors.New("the answer holds no token")
		}
		if token.Secret = given.SecretID; given.ExpirationTime != nil {
			token.Expires = *given.ExpirationTime
			if !given.CreateTime.IsZero() {
				// Consul's clock may differ from this node's.
				token.Expires = asked.Add(token.Expires.Sub(given.CreateTime))
			}
		}
		return nil
	})
	if err != nil {
		return token, fmt.Errorf("logging in to Consul's auth method %q: %w", method, err)
	}
	return token, nil
}

// LogOut logs an ended allocation's tokens out. What fails is retried in the background.
func (c *Client) LogOut(allocID string) {
	c.mu.Lock()
	tokens := c.tokens[allocID]
	delete(c.tokens, allocID)
	c.mu.Unlock()
	if tokens == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), logoutTimeout)
	defer cancel()
	if err := tokens.logout(ctx); err != nil {
		c.logger.Warn("cannot log an allocation's tokens out; retrying", "alloc_id", allocID, "error", err)
		c.logoutLater(tokens)
	} else if tokens.loggedOut {
		// Tokens that stay on record are only logged out once more by the next run.
		_ = tokens.alloc.Save(tokensRecord, tokens.held)
	}
}

func (t *Tokens) logout(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(t.held)) {
		if secret := t.held[key].Secret; secret != "" {
			err := t.client.call(ctx, secret, func(q *consulapi.QueryOptions) error {
				_, err := t.client.api.ACL().Logout((&consulapi.WriteOptions{Token: q.Token}).WithContext(q.Context()))
				return err
			})
			// A token that Consul refuses is gone already.
			if err != nil && !refused(err) {
				return err
			}
			t.loggedOut = true
		}
		delete(t.held, key)
	}
	return nil
}

func (c *Client) logoutLater(tokens ...*Tokens) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pendingLogouts = append(c.pendingLogouts, tokens...)
	c.logoutSoon.Notify()
}

// retryLogouts saves nothing, since the allocation may have been garbage collected meanwhile.
func (c *Client) retryLogouts(ctx context.Context) {
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-c.logoutSoon:
		}
		c.mu.Lock()
		pending := c.pendingLogouts
		c.pendingLogouts = nil
		c.mu.Unlock()
		if pending = slices.DeleteFunc(pending, func(t *Tokens) bool { return t.logout(ctx) == nil }); len(pending) == 0 {
			failures = 0
		} else if retry.Sleep(ctx, idleBackoff.Delay(failures)) {
			failures++
			c.logoutLater(pending...)
		}
	}
}
