package vault

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/retry"
)

// adopt records the tokens that upstream got. A task that has none, as after a reboot, logs in as usual.
func adopt(alloc provide.Alloc, from *handover.Alloc) error {
	for _, task := range from.Assigned.TaskGroup().Tasks {
		if task.Vault == nil || from.Ended() {
			continue
		}
		t := &token{alloc: alloc, task: task.Name}
		content, err := t.readFile(from.Credentials.VaultTokenFile)
		held := lease{Token: strings.TrimSpace(string(content)), Unmeasured: true}
		if errors.Is(err, fs.ErrNotExist) || err == nil && held.Token == "" {
			continue
		}
		if err == nil {
			err = t.save(held)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitMeasure asks Vault about an adopted token until it answers.
func (t *token) awaitMeasure(ctx context.Context) {
	for failures := 0; t.current().Unmeasured; failures++ {
		held := t.current()
		measured, err := t.measure(ctx, held)
		if refused(err) {
			measured, err = lease{Token: held.Token, TTL: 1}, nil // expired, so renewLoop logs in
		}
		if err == nil {
			err = t.replace(held, measured)
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		if failures == 0 {
			t.alloc.Note(t.task, eventType, "Cannot renew the Vault token, and will keep trying: "+oneLine(err))
		}
		retry.Sleep(ctx, backoff.Delay(failures))
	}
}

// measure learns what a login would have told.
func (t *token) measure(ctx context.Context, held lease) (lease, error) {
	client, err := t.clientFor(held.Token, *t.spec.Namespace)
	if err != nil {
		return held, err
	}
	asked := time.Now()
	found, err := client.Auth().Token().LookupSelfWithContext(ctx)
	if refused(err) {
		// Without Vault's default policy, a token may be allowed to renew itself and no more.
		found, err = client.Auth().Token().RenewSelfWithContext(ctx, 0)
	}
	if err != nil {
		return held, err
	} else if found == nil {
		return held, errors.New("the lookup returned no token")
	}
	left, err := found.TokenTTL()
	if err != nil {
		return held, err
	}
	first, _ := found.Data["creation_ttl"].(json.Number)
	seconds, _ := first.Int64()
	measured := lease{Token: held.Token, TTL: max(left, time.Duration(seconds)*time.Second), Expires: asked.Add(left)}
	measured.Renewable, err = found.TokenIsRenewable()
	return measured, err
}
