package identity

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	eventType = "Workload Identity"

	callTimeout = 15 * time.Second
)

// backoff spaces out failed requests for a token.
var backoff = retry.Backoff{First: 250 * time.Millisecond, Max: 10 * time.Second}

// token is one identity of one task.
type token struct {
	*task
	spec *api.WorkloadIdentity
	held signedToken
	// arrived wakes renewLoop when prepare has replaced the token.
	arrived notify.Chan
}

// signedToken is saved, so that a restarted agent can go on without the servers.
type signedToken struct {
	Token string
	// Both are by this node's clock, and zero for a token with no ttl.
	RenewAt, Expires time.Time `json:",omitzero"`
	// ChangePending says that the file has yet to be written and the change_mode applied.
	ChangePending bool `json:"Untold,omitempty"`
}

func restoreToken(t *task, spec *api.WorkloadIdentity) *token {
	restored := &token{task: t, spec: spec, arrived: notify.New()}
	if _, err := t.alloc.Load(restored.recordKey(), &restored.held); err != nil {
		restored.held = signedToken{}
		t.node.Logger.Warn("a saved workload identity is lost, and will be signed again", "task", t.name, "error", err)
	}
	if spec.TTL > 0 && restored.held.RenewAt.IsZero() {
		restored.held.RenewAt = time.Now()
	}
	return restored
}

func (t *token) recordKey() string { return "identity/" + t.name + "/" + t.spec.Name }

func (t *token) variable() string {
	if t.spec.Name == model.DefaultIdentity {
		return "NOMAD_TOKEN"
	}
	return "NOMAD_TOKEN_" + t.spec.Name
}

func (t *token) current() signedToken {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.held
}

func (h signedToken) validBefore(limit time.Time) bool {
	return h.Token != "" && (limit.IsZero() || time.Now().Before(limit))
}

func (t *token) sign(ctx context.Context) (signedToken, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	asked := time.Now()
	signed, err := rpc.SignIdentity.Call(ctx, t.node.Servers, &rpc.IdentityRequest{AllocID: t.alloc.Look().Alloc.ID, Task: t.name, Name: t.spec.Name})
	if err != nil {
		return signedToken{}, err
	}
	fresh := signedToken{Token: signed.Token}
	if ttl := t.spec.TTL; ttl > 0 {
		fresh.RenewAt, fresh.Expires = renewalOf(asked, ttl), asked.Add(ttl)
	}
	return fresh, nil
}

// renewalOf has a jitter, which keeps the tasks of a job from all restarting at once.
func renewalOf(issued time.Time, ttl time.Duration) time.Time {
	return issued.Add(ttl/2 + rand.N(ttl/10+1))
}

// store saves a token and grants it to the task. It needs the lock.
func (t *token) store(next signedToken) error {
	if next == t.held {
		return nil
	}
	if err := t.alloc.Save(t.recordKey(), next); err != nil {
		return err
	}
	t.held = next
	t.grant()
	return nil
}

// prepare makes sure that a task that is about to start has a valid token.
func (t *token) prepare(ctx context.Context) error {
	var fresh signedToken
	for failures := 0; ; failures++ {
		old := t.current()
		if old.validBefore(old.RenewAt) {
			break
		}
		t.alloc.WaitFor(t.name, fmt.Sprintf("the servers to sign identity %q", t.spec.Name))
		var err error
		if fresh, err = t.sign(ctx); err == nil || old.validBefore(old.Expires) {
			break
		}
		if kind := model.KindOf(err); kind == model.NotFound || kind == model.Invalid || kind == model.Denied {
			return fmt.Errorf("identity %q: %w", t.spec.Name, err)
		}
		t.alloc.WaitFor(t.name, fmt.Sprintf("the servers to sign identity %q: %v", t.spec.Name, err))
		if !retry.Sleep(ctx, backoff.Delay(failures)) {
			return ctx.Err()
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if fresh.Token == "" {
		fresh = t.held
		fresh.ChangePending = false
	}
	if err := errors.Join(t.store(fresh), t.writeFile()); err != nil {
		return fmt.Errorf("identity %q: %w", t.spec.Name, err)
	}
	t.arrived.Notify()
	return nil
}

// renewLoop renews the token while the task may use it. However long that
// fails, the task is left running.
func (t *token) renewLoop(ctx context.Context) {
	failures := 0
	for ctx.Err() == nil {
		view, now := t.alloc.Look(), t.current()
		state := view.Tasks[t.name]
		var err error
		switch {
		case state.Phase == lifecycle.Dead, state.Phase == lifecycle.Waiting, now.Token == "" && !state.Up(), now.ChangePending && !state.Up():
			// The next start, or its end, decides what there is to do.
			select {
			case <-view.Changed:
			case <-t.arrived:
			case <-ctx.Done():
			}
			continue
		case now.ChangePending:
			// The task may be another by the time that it can take a signal.
			if t.spec.ChangeMode == "signal" && (!retry.Sleep(ctx, state.UntilSignal()) || t.alloc.Look().Tasks[t.name].Attempt != state.Attempt) {
				continue
			}
			err = t.applyChangeMode(ctx, now)
		case now.validBefore(now.RenewAt):
			retry.SleepOr(ctx, time.Until(now.RenewAt), t.arrived)
			continue
		default:
			err = t.renew(ctx, now, state.Up())
		}
		if err == nil || ctx.Err() != nil {
			failures = 0
			continue
		}
		if failures == 0 {
			t.alloc.Note(t.name, eventType, fmt.Sprintf("Identity[%s]: cannot renew the token, and will keep trying: %v", t.spec.Name, err))
		}
		retry.SleepOr(ctx, backoff.Delay(failures), t.arrived)
		failures++
	}
}

func (t *token) renew(ctx context.Context, old signedToken, up bool) error {
	fresh, err := t.sign(ctx)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held != old {
		return nil
	}
	// A task that is still starting finds the new file, but may have the old environment.
	fresh.ChangePending = up || t.spec.Env || t.alloc.Look().Tasks[t.name].Up()
	if err := t.store(fresh); err != nil {
		return err
	}
	if err := t.writeFile(); err != nil {
		t.held.ChangePending = true
		return err
	}
	return nil
}

// applyChangeMode applies the change mode. It writes the file again, since the agent may
// have died after saving the token.
func (t *token) applyChangeMode(ctx context.Context, about signedToken) error {
	t.mu.Lock()
	err := t.writeFile()
	stillPending := t.held == about
	t.mu.Unlock()
	if err != nil || !stillPending {
		return err
	}
	reason := fmt.Sprintf("Identity[%s]: new token acquired", t.spec.Name)
	switch t.spec.ChangeMode {
	case "restart":
		// The restart's prepare clears ChangePending, so the restart is not lost if the agent dies first.
		if err = t.alloc.Restart(t.name, reason, false); err == nil {
			return nil
		}
	case "signal":
		err = t.alloc.Signal(ctx, t.name, strings.ToUpper(t.spec.ChangeSignal), reason)
	}
	if errors.Is(err, lifecycle.ErrNotRunning) {
		retry.SleepOr(ctx, backoff.First, t.arrived)
		return nil
	} else if err != nil {
		// Trying for ever would hold up the renewals that follow.
		t.alloc.Note(t.name, eventType, fmt.Sprintf("Identity[%s]: cannot tell the task of its new token: %v", t.spec.Name, err))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	applied := t.held
	applied.ChangePending = applied.ChangePending && applied != about
	return t.store(applied)
}
