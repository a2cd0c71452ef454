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
	held held
	// arrived wakes keepFresh when prepare has replaced the token.
	arrived notify.Chan
}

// held is saved, so that the next run of the agent goes on without the servers.
type held struct {
	Token string
	// Both are by this node's clock, and zero for a token with no ttl.
	RenewAt, Expires time.Time `json:",omitzero"`
	// Untold says that the task has yet to get its file, and its signal or restart.
	Untold bool `json:",omitempty"`
}

func restoreToken(t *task, spec *api.WorkloadIdentity) *token {
	restored := &token{task: t, spec: spec, arrived: notify.New()}
	if _, err := t.alloc.Load(restored.recordKey(), &restored.held); err != nil {
		restored.held = held{}
		t.node.Logger.Warn("a saved workload identity is lost, and will be signed again", "task", t.name, "error", err)
	}
	if spec.TTL > 0 && restored.held.RenewAt.IsZero() {
		restored.held.RenewAt = time.Now()
	}
	return restored
}

func (t *token) recordKey() string { return "identity/" + t.name + "/" + t.spec.Name }

func (t *token) current() held {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.held
}

func (h held) lastsPast(limit time.Time) bool {
	return h.Token != "" && (limit.IsZero() || time.Now().Before(limit))
}

func (t *token) sign(ctx context.Context) (held, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	asked := time.Now()
	signed, err := rpc.SignIdentity.Call(ctx, t.node.Servers, &model.IdentityRequest{AllocID: t.alloc.Look().Alloc.ID, Task: t.name, Name: t.spec.Name})
	if err != nil {
		return held{}, err
	}
	fresh := held{Token: signed.Token}
	if ttl := t.spec.TTL; ttl > 0 {
		// The spread keeps the tasks of a job from all restarting at once.
		fresh.RenewAt, fresh.Expires = asked.Add(ttl/2+rand.N(ttl/10+1)), asked.Add(ttl)
	}
	return fresh, nil
}

// hold needs the lock.
func (t *token) hold(next held) error {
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

// prepare gives a task that is about to start a token that is good.
func (t *token) prepare(ctx context.Context) error {
	var fresh held
	for failures := 0; ; failures++ {
		old := t.current()
		if old.lastsPast(old.RenewAt) {
			break
		}
		t.alloc.WaitFor(t.name, fmt.Sprintf("the servers to sign identity %q", t.spec.Name))
		var err error
		if fresh, err = t.sign(ctx); err == nil || old.lastsPast(old.Expires) {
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
		fresh.Untold = false
	}
	if err := errors.Join(t.hold(fresh), t.writeFile()); err != nil {
		return fmt.Errorf("identity %q: %w", t.spec.Name, err)
	}
	t.arrived.Notify()
	return nil
}

// keepFresh renews the token while the task may use it. However long that
// fails, the task is left running.
func (t *token) keepFresh(ctx context.Context) {
	failures := 0
	for ctx.Err() == nil {
		view, now := t.alloc.Look(), t.current()
		state := view.Tasks[t.name]
		var err error
		switch {
		case state.Phase == lifecycle.Dead, state.Phase == lifecycle.Waiting, now.Token == "" && !state.Up(), now.Untold && !state.Up():
			// The next start, or its end, decides what there is to do.
			select {
			case <-view.Changed:
			case <-t.arrived:
			case <-ctx.Done():
			}
			continue
		case now.Untold:
			err = t.tell(ctx, now)
		case now.lastsPast(now.RenewAt):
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

func (t *token) renew(ctx context.Context, old held, up bool) error {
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
	fresh.Untold = up || t.spec.Env || t.alloc.Look().Tasks[t.name].Up()
	if err := t.hold(fresh); err != nil {
		return err
	}
	if err := t.writeFile(); err != nil {
		t.held.Untold = true
		return err
	}
	return nil
}

// tell applies the change mode. It writes the file again, since the agent may
// have died after saving the token.
func (t *token) tell(ctx context.Context, about held) error {
	t.mu.Lock()
	err := t.writeFile()
	stillUntold := t.held == about
	t.mu.Unlock()
	if err != nil || !stillUntold {
		return err
	}
	reason := fmt.Sprintf("Identity[%s]: new token acquired", t.spec.Name)
	switch t.spec.ChangeMode {
	case "restart":
		// The restart's prepare clears Untold, so it is not lost if the agent dies first.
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
	told := t.held
	told.Untold = told.Untold && told != about
	return t.hold(told)
}
