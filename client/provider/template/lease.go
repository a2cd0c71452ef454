package template

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	dep "github.com/hashicorp/consul-template/dependency"
	vault "github.com/hashicorp/vault/api"

	"github.com/drover/drover/internal/retry"
)

const (
	// defaultLife is how long a secret without a TTL counts as current.
	defaultLife = 5 * time.Minute
	// usefulLife is the fraction of its TTL after which a secret is read again.
	usefulLife = 0.9
)

var setLibraryDefaults = sync.OnceFunc(func() {
	dep.SetVaultDefaultLeaseDuration(defaultLife)
	dep.SetVaultLeaseRenewalThreshold(usefulLife)
})

// A lease belongs to a dynamic secret, which Vault makes anew for each read. It is saved, so
// that a restarted agent can renew the secret that the task is using.
type lease struct {
	// ID is set if the lease can be renewed, each time for Term.
	ID   string        `json:",omitempty"`
	Term time.Duration `json:",omitempty"`
	// Until is when to replace a secret that is not being renewed.
	Until time.Time
	// Owner is a digest of the Vault token with which the lease ends.
	Owner string
	// Inherited says that upstream read the secret.
	Inherited bool `json:",omitempty"`

	// token is set instead of ID if the secret is itself a token, which can only renew itself.
	token string
}

func (l lease) renewable() bool { return l.ID != "" || l.token != "" }

// followSecret reads a secret, and again when it is about to run out.
func (w *watch) followSecret(ctx context.Context, clients *dep.ClientSet) error {
	for ctx.Err() == nil {
		needs, err := w.dependency()
		if err != nil {
			return err
		}
		data, _, err := needs.Fetch(clients, &dep.QueryOptions{})
		if err != nil {
			return err
		}
		l, unique := leaseOf(data)
		l.Owner = digest(w.endpoint.Token)
		var saved *lease
		if unique || w.query.issues() {
			saved = &l
		}
		if err := w.found(ctx, data, saved); err != nil {
			return err
		}
		// However short its life, a secret is not read twice in a second.
		if retry.Sleep(ctx, max(time.Second, l.Term/2)) {
			w.keepLease(ctx, clients.Vault(), l)
		}
	}
	return nil
}

// leaseOf also reports whether Vault made the secret for this one read.
func leaseOf(data any) (l lease, unique bool) {
	life := defaultLife
	secret, _ := data.(*dep.Secret)
	if pems, ok := data.(dep.PemEncoded); ok {
		life = cmp.Or(certificateLife(pems.Cert), life)
	} else if secret != nil {
		number := func(key string) int64 {
			text, _ := secret.Data[key].(json.Number)
			n, _ := text.Int64()
			return n
		}
		unique = secret.LeaseID != "" || secret.Auth != nil
		seconds := int64(secret.LeaseDuration)
		switch {
		case secret.Auth != nil:
			if seconds = int64(secret.Auth.LeaseDuration); secret.Auth.Renewable {
				l.token = secret.Auth.ClientToken
			}
		case secret.LeaseID != "":
			if secret.Renewable {
				l.ID = secret.LeaseID
			}
		case secret.Data["certificate"] != nil && number("expiration") > 0:
			seconds = number("expiration") - time.Now().Unix()
		case secret.Data["secret_id"] != nil:
			seconds = number("secret_id_ttl")
		case secret.Data["ttl"] != nil && (secret.Data["rotation_period"] != nil || secret.Data["rotation_schedule"] != nil):
			// Vault rotates it at that time, and not before.
			return lease{Until: time.Now().Add(time.Duration(number("ttl")+1) * time.Second)}, false
		}
		if seconds > 0 {
			life = time.Duration(seconds) * time.Second
		}
	}
	if l.renewable() {
		l.Term = life
	}
	l.Until = time.Now().Add(usefulPart(life))
	return l, unique
}

// usefulPart has a jitter, which keeps tasks that started together from restarting together.
func usefulPart(life time.Duration) time.Duration {
	return time.Duration(float64(life) * (usefulLife - rand.Float64()/20))
}

func certificateLife(encoded string) time.Duration {
	if all := certificates([]byte(encoded)); len(all) > 0 {
		return time.Until(all[0].NotAfter)
	}
	return 0
}

// keepLease renews a lease for as long as Vault lets it, and returns when its secret has to be replaced.
func (w *watch) keepLease(ctx context.Context, client *vault.Client, l lease) {
	if l.Owner != digest(w.endpoint.Token) {
		return
	}
	if !l.renewable() {
		if left := time.Until(l.Until); left > 0 {
			w.send(ctx, sourceUpdate{})
			retry.Sleep(ctx, left)
		}
		return
	}
	for pause := time.Duration(0); retry.Sleep(ctx, pause); {
		granted, err := l.renew(ctx, client)
		if refusal, ok := errors.AsType[*vault.ResponseError](err); ok &&
			refusal.StatusCode < http.StatusInternalServerError && refusal.StatusCode != http.StatusTooManyRequests {
			return
		}
		if err != nil {
			w.failed(ctx, fmt.Errorf("renewing a lease: %w", err))
			pause = min(w.VaultRetry.pause(w.failures), l.Term/8)
			continue
		}
		w.send(ctx, sourceUpdate{})
		if granted < l.Term {
			// The lease has reached its maximum TTL. Leave a fifth of a term for replacing the secret.
			retry.Sleep(ctx, granted-l.Term/5)
			return
		}
		pause = l.Term / 2
	}
}

func (l lease) renew(ctx context.Context, client *vault.Client) (granted time.Duration, err error) {
	var renewed *vault.Secret
	if seconds := int(l.Term.Seconds()); l.token != "" {
		renewed, err = client.Auth().Token().RenewTokenAsSelfWithContext(ctx, l.token, seconds)
	} else {
		renewed, err = client.Sys().RenewWithContext(ctx, l.ID, seconds)
	}
	if err != nil || renewed == nil {
		return 0, err
	}
	if renewed.Auth != nil {
		renewed.LeaseDuration = renewed.Auth.LeaseDuration
	}
	return time.Duration(renewed.LeaseDuration) * time.Second, nil
}
