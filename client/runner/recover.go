package runner

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/provide"
)

// withRecover turns a panic in Acquire or Prepare, which read a job's text, into an error of that
// allocation. A crash would repeat, since the restarted agent gets the same job.
func withRecover(provision provide.Provision, provider string, logger hclog.Logger) *provide.Provision {
	recoverInto := func(err *error) {
		if cause := recover(); cause != nil {
			logger.Error("a provider panicked", "provider", provider, "panic", cause, "stack", string(debug.Stack()))
			*err = fmt.Errorf("internal error in %s; see the client's log", provider)
		}
	}
	if acquire := provision.Acquire; acquire != nil {
		provision.Acquire = func(ctx context.Context) (err error) {
			defer recoverInto(&err)
			return acquire(ctx)
		}
	}
	if prepare := provision.Prepare; prepare != nil {
		provision.Prepare = func(ctx context.Context, task string) (err error) {
			defer recoverInto(&err)
			return prepare(ctx, task)
		}
	}
	return &provision
}
