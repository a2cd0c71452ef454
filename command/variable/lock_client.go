package variable

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/internal/retry"
)

// A heldLock acquires, renews and releases the lock of one variable.
type heldLock struct {
	*cli.Call
	variable   *api.Variable
	ttl, delay time.Duration
	retries    int
	// renewedAt is when the last successful request was sent. The TTL counts from then.
	renewedAt time.Time
}

// send makes a request, and retries it after network and server errors. The pauses
// spread the retries over half a TTL.
func (l *heldLock) send(ctx context.Context, request func(*api.WriteOptions) error) error {
	for attempt := 0; ; attempt++ {
		sent := time.Now()
		limited, cancel := context.WithTimeout(ctx, min(l.ttl/4, time.Minute))
		err := request(l.Write(l.variable.Namespace).WithContext(limited))
		cancel()
		if err == nil {
			l.renewedAt = sent
			return nil
		}
		status := cli.StatusCode(err)
		final := status != 0 && status < http.StatusInternalServerError && status != http.StatusTooManyRequests
		if final || attempt >= l.retries || !retry.Sleep(ctx, min(l.ttl/2/time.Duration(l.retries), time.Minute)) {
			return err
		}
	}
}

func (l *heldLock) acquire(ctx context.Context) error {
	return l.send(ctx, func(options *api.WriteOptions) error {
		_, _, err := l.Client.Variables().AcquireLock(l.variable, options)
		return err
	})
}

func (l *heldLock) withoutItems() *api.Variable {
	return &api.Variable{Path: l.variable.Path, Lock: l.variable.Lock}
}

// keepRenewed renews the lock until ctx ends, or until a renewal fails or does not
// succeed within the TTL.
func (l *heldLock) keepRenewed(ctx context.Context) (err error) {
	for err == nil {
		lease, cancel := context.WithDeadline(ctx, l.renewedAt.Add(l.ttl))
		if !retry.Sleep(lease, time.Until(l.renewedAt.Add(l.ttl/3))) {
			err = lease.Err()
		} else {
			err = l.send(lease, func(options *api.WriteOptions) error {
				_, _, err := l.Client.Variables().RenewLock(l.withoutItems(), options)
				return err
			})
		}
		cancel()
	}
	return err
}

func (l *heldLock) release() error {
	err := l.send(context.WithoutCancel(l.Ctx), func(options *api.WriteOptions) error {
		_, _, err := l.Client.Variables().ReleaseLock(l.withoutItems(), options)
		return err
	})
	// A conflict means that the lock is no longer held, which is as good as a release.
	if err != nil && !isConflict(err) {
		return fmt.Errorf("cannot release it: %w", err)
	}
	return nil
}
