package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	vaultapi "github.com/hashicorp/vault/api"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	eventType    = "Vault"
	identityName = "vault_default"
	newToken     = "Vault: new Vault token acquired"

	// revocationCheck is how often a token that never expires is checked for revocation.
	revocationCheck = time.Hour
)

// backoff spaces out failed logins and renewals.
var backoff = retry.Backoff{First: 250 * time.Millisecond, Max: 10 * time.Second}

// token is one task's Vault token.
type token struct {
	*server
	alloc provide.Alloc
	task  string
	spec  *api.Vault

	// first is closed once there is a token for renewLoop to renew.
	first chan struct{}
	mu    sync.Mutex
	held  lease
}

// lease is a token and its expiry.
type lease struct {
	Token string
	// Renewable turns false once a renewal has met the maximum TTL.
	Renewable bool
	// TTL is what the login gave. Zero means that the token never expires.
	TTL     time.Duration
	Expires time.Time
	// StaleAttempt, unless zero, is the attempt of the task that still uses the previous token.
	StaleAttempt int `json:"Unannounced,omitempty"`
	// Unmeasured says that the token is upstream's, and nothing else is known of it yet.
	Unmeasured bool `json:",omitempty"`
}

func (s *server) provision(alloc provide.Alloc) *provide.Provision {
	tokens, view := map[string]*token{}, alloc.Look()
	for _, task := range view.Alloc.TaskGroup().Tasks {
		if task.Vault != nil && !view.Released {
			tokens[task.Name] = &token{server: s, alloc: alloc, task: task.Name, spec: task.Vault, first: make(chan struct{})}
			tokens[task.Name].restore()
		} else if s.Enabled && len(task.Templates) > 0 {
			// A Vault proxy at that address may add a token of its own.
			alloc.Grant(ID, task.Name, provide.Grant{Vault: new(s.Endpoint)})
		}
	}
	if len(tokens) == 0 {
		return nil
	}
	return &provide.Provision{
		Prepare: func(ctx context.Context, task string) error {
			if tokens[task] == nil {
				return nil
			}
			return tokens[task].prepare(ctx)
		},
		Run: func(ctx context.Context) {
			var all sync.WaitGroup
			for _, t := range tokens {
				all.Go(s.node.GuardTask(alloc, t.task, "the Vault token", func() { t.renewLoop(ctx) }))
			}
			all.Wait()
		},
		// Revoking a token would revoke all that the task issued with it, so there is nothing to do.
		// But saved allocations list this provider among what they hold, and must find it to end.
		Release: func(context.Context) error { return nil },
	}
}

func (t *token) current() lease {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.held
}

func (l lease) expired() bool { return l.TTL > 0 && !time.Now().Before(l.Expires) }

func (l lease) usable() bool { return l.Token != "" && !l.expired() }

// nearsEnd reports whether a token that cannot be renewed is due to be replaced.
func (l lease) nearsEnd() bool { return time.Until(l.Expires) <= l.TTL/10+l.TTL/20 }

// untilRefresh is half the TTL for a renewal. A replacement may restart the task, so it
// leaves only a tenth. The jitter keeps tasks that started together from restarting together.
func (l lease) untilRefresh() time.Duration {
	switch {
	case l.TTL == 0:
		return revocationCheck
	case l.Renewable:
		return time.Until(l.Expires) - l.TTL/2 - rand.N(l.TTL/10+1)
	}
	return time.Until(l.Expires) - l.TTL/10 - rand.N(l.TTL/20+1)
}

// prepare retries while Vault is unreachable, and fails the start if Vault refuses the login.
func (t *token) prepare(ctx context.Context) error {
	if !t.current().usable() {
		if err := t.await(ctx); err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// The task starts with this token, so no change_mode applies.
	held := t.held
	held.StaleAttempt = 0
	return t.install(held)
}

func (t *token) await(ctx context.Context) error {
	for failures := 0; ; failures++ {
		held := t.current()
		if held.usable() {
			return nil // renewLoop got one first
		}
		got, err := t.login(ctx)
		switch {
		case err == nil:
			return t.replace(held, got)
		case refused(err) || !t.Enabled:
			return fmt.Errorf("failed to get a Vault token: %s", oneLine(err))
		case ctx.Err() == nil && failures == 0:
			t.alloc.Note(t.task, eventType, "Cannot get a Vault token yet, and will keep trying: "+oneLine(err))
		}
		t.alloc.WaitFor(t.task, fmt.Sprintf("a Vault token for task %q: %s", t.task, oneLine(err)))
		if !retry.Sleep(ctx, backoff.Delay(failures)) {
			return ctx.Err()
		}
	}
}

func (t *token) login(ctx context.Context) (lease, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client, err := t.clientFor("", *t.spec.Namespace)
	if err != nil {
		return lease{}, err
	}
	identity, err := t.node.LoginIdentity(ctx, t.alloc, &rpc.IdentityRequest{AllocID: t.alloc.Look().Alloc.ID, Task: t.task, Name: identityName})
	if model.KindOf(err) == model.NotFound {
		return lease{}, model.NotFound.Errorf("the task has no identity %q, and the servers' vault block no default_identity (%v)", identityName, err)
	} else if err != nil {
		return lease{}, err
	}
	asked := time.Now()
	secret, err := client.Logical().WriteWithContext(ctx, path.Join("auth", t.AuthPath, "login"),
		map[string]any{"jwt": identity, "role": cmp.Or(t.spec.Role, t.Role)})
	if err != nil {
		return lease{}, err
	}
	if secret == nil || secret.Auth == nil || secret.Auth.ClientToken == "" {
		return lease{}, errors.New("the login returned no token")
	}
	ttl := ttlOf(secret)
	return lease{Token: secret.Auth.ClientToken, Renewable: secret.Auth.Renewable, TTL: ttl, Expires: asked.Add(ttl)}, nil
}

func ttlOf(secret *vaultapi.Secret) time.Duration {
	return time.Duration(secret.Auth.LeaseDuration) * time.Second
}

// renewLoop renews the token at half its TTL, and logs in again shortly before
// its end. It retries both through an outage.
func (t *token) renewLoop(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-t.first:
	}
	if t.awaitMeasure(ctx); *t.spec.AllowTokenExpiration {
		return
	}
	// retryIn is zero unless the last round failed or was skipped.
	var retryIn time.Duration
	for failures := 0; ; {
		if !t.sleepApplyingChange(ctx, cmp.Or(retryIn, t.current().untilRefresh())) {
			return
		}
		if t.alloc.Look().Tasks[t.task].Phase == lifecycle.Dead {
			// Should it be started again, prepare gets it a token.
			retryIn = backoff.Max
			continue
		}
		switch err := t.refresh(ctx); {
		case ctx.Err() != nil:
			return
		case err == nil:
			retryIn, failures = 0, 0
		default:
			if retryIn == 0 {
				t.alloc.Note(t.task, eventType, "Cannot renew the Vault token, and will keep trying: "+oneLine(err))
			}
			retryIn = max(retryIn, backoff.Delay(failures))
			failures++
		}
	}
}

func (t *token) refresh(ctx context.Context) error {
	held := t.current()
	switch {
	case held.expired():
	case held.Renewable || held.TTL == 0:
		if renewed, err := t.renew(ctx, held); err == nil {
			return t.replace(held, renewed)
		} else if !refused(err) {
			return err
		}
	case !held.nearsEnd():
		return nil // prepare has got a new one meanwhile
	}
	got, err := t.login(ctx)
	if err != nil {
		return err
	}
	// A task that is starting may have been given the old token already.
	if task := t.alloc.Look().Tasks[t.task]; task.Phase == lifecycle.Running || task.Phase == lifecycle.Starting {
		got.StaleAttempt = task.Attempt
	}
	return t.replace(held, got)
}

func (t *token) renew(ctx context.Context, held lease) (lease, error) {
	client, err := t.clientFor(held.Token, *t.spec.Namespace)
	if err != nil {
		return held, err
	}
	if held.TTL == 0 {
		_, err := client.Auth().Token().LookupSelfWithContext(ctx)
		return held, err
	}
	asked := time.Now()
	secret, err := client.Auth().Token().RenewSelfWithContext(ctx, int(held.TTL.Seconds()))
	if err == nil && (secret == nil || secret.Auth == nil) {
		err = errors.New("the renewal returned no token")
	}
	if err == nil {
		// A token near its maximum TTL gets less than it asks for.
		held.Expires, held.Renewable = asked.Add(ttlOf(secret)), ttlOf(secret) >= held.TTL-held.TTL/10
	}
	return held, err
}

// replace does nothing if another token has been put in place meanwhile.
func (t *token) replace(old, next lease) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held.Token != old.Token {
		return nil
	}
	return t.install(next)
}

// sleepApplyingChange waits, and meanwhile applies the change_mode as soon as the task is running.
func (t *token) sleepApplyingChange(ctx context.Context, pause time.Duration) bool {
	for over := time.After(pause); ; {
		changed := t.alloc.Look().Changed
		if t.applyChangeMode(ctx); t.current().StaleAttempt == 0 {
			changed = nil
		}
		select {
		case <-ctx.Done():
			return false
		case <-over:
			return true
		case <-changed:
		}
	}
}

// applyChangeMode restarts or signals a task that still uses the previous token.
func (t *token) applyChangeMode(ctx context.Context) {
	held := t.current()
	task := t.alloc.Look().Tasks[t.task]
	if held.StaleAttempt == 0 || task.Phase == lifecycle.Starting {
		return
	}
	if *t.spec.ChangeMode == "signal" && retry.Sleep(ctx, task.UntilSignal()) {
		task = t.alloc.Look().Tasks[t.task]
	}
	var err error
	if task.Attempt == held.StaleAttempt && ctx.Err() == nil {
		switch *t.spec.ChangeMode {
		case "restart":
			err = t.alloc.Restart(t.task, newToken, false)
		case "signal":
			err = t.alloc.Signal(ctx, t.task, *t.spec.ChangeSignal, newToken)
		}
	}
	if ctx.Err() != nil {
		return
	}
	applied := held
	applied.StaleAttempt = 0
	if errors.Is(err, lifecycle.ErrNotRunning) {
		err = nil
	}
	if err = errors.Join(err, t.replace(held, applied)); err != nil {
		t.alloc.Note(t.task, eventType, "Cannot tell the task of its new Vault token: "+err.Error())
	}
}
