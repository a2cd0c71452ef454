package template

import (
	"cmp"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/retry"
)

// Config is the client's template block.
type Config struct {
	FunctionDenylist   []string
	DisableFileSandbox bool
	MaxStale           time.Duration
	BlockQueryWait     time.Duration
	// ChrootEnv gives, by the host's path, where tasks in a chroot see it.
	ChrootEnv map[string]string
	// Wait is for templates without a wait of their own, and WaitBounds for those with one.
	Wait, WaitBounds                    Wait
	ConsulRetry, VaultRetry, NomadRetry Retry
}

// Wait delays a render until the data has been unchanged for Min, but by no more than Max.
type Wait struct{ Min, Max time.Duration }

func (c *Config) waitOf(spec *api.Template) Wait {
	wait := c.Wait
	if own := spec.Wait; own != nil {
		if own.Min != nil {
			wait.Min = *own.Min
		}
		if own.Max != nil {
			wait.Max = *own.Max
		}
		wait.Min, wait.Max = max(wait.Min, c.WaitBounds.Min), max(wait.Max, c.WaitBounds.Min)
		if most := c.WaitBounds.Max; most > 0 {
			wait.Min, wait.Max = min(wait.Min, most), min(wait.Max, most)
		}
	}
	wait.Max = cmp.Or(wait.Max, 4*wait.Min)
	return wait
}

// Retry says how a failed read is repeated. Attempts, unless zero, limits how
// long a task waits to start; for one that has started, retries never end.
type Retry struct {
	Attempts            int
	Backoff, MaxBackoff time.Duration
}

// pause is the time to wait after so many failures in a row.
func (r Retry) pause(failures int) time.Duration {
	return retry.Backoff{First: max(r.Backoff, time.Millisecond), Max: cmp.Or(r.MaxBackoff, time.Hour)}.Delay(max(failures-1, 0))
}

func (c *Config) retryOf(from origin) Retry {
	switch from {
	case fromConsul:
		return c.ConsulRetry
	case fromVault:
		return c.VaultRetry
	}
	return c.NomadRetry
}
