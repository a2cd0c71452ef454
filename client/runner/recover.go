package runner

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/provide"
)

// contained makes a panic in the steps that read a job's text fail that
// allocation alone. The agent would meet the same job again after a crash.
func contained(provision provide.Provision, provider string, logger hclog.Logger) *provide.Provision {
	contain := func(err *error) {
		if cause := recover(); cause != nil {
			logger.Error("a provider panicked", "provider", provider, "panic", cause, "stack", string(debug.Stack()))
			*err = fmt.Errorf("internal error in %s; see the client's log", provider)
		}
	}
	if acquire := provision.Acquire; acquire != nil {
		provision.Acquire = func(ctx context.Context) (err error) {
			defer contain(&err)
			return acquire(ctx)
		}
	}
	if prepare := provision.Prepare; prepare != nil {
		provision.Prepare = func(ctx context.Context, task string) (err error) {
			defer contain(&err)
			return prepare(ctx, task)
		}
	}
	return &provision
}
