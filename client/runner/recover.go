package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/panics"
)

// A panic in a driver or provider fails the allocation that it worked for. A crash
// would take all others with it, and repeat, since the restarted agent gets the same job.

func (v providerView) Panicked(title string, cause any) {
	err := panics.Log(v.node.Logger.With("alloc_id", v.id), title, cause)
	v.change(func() { v.state.Abort(v.input, err.Error()) })
}

// CallDriver makes a call to the driver of a task. A panic in it fails that task, and is returned as an error.
func (r *Runner) CallDriver(d driver.Driver, task string, call func() error) error {
	err := panics.Catch(r.node.Logger, fmt.Sprintf("driver %q", d.Name()), call)
	if errors.As(err, new(*panics.Error)) {
		r.change(func() { r.state.Fail(r.input, task, err.Error()) })
	}
	return err
}

// guardedProvision returns what the provider has for the allocation, with each hook guarded.
func guardedProvision(alloc providerView, provider *provide.Provider) *provide.Provision {
	guard := func(work func()) { provide.Guard(alloc, provider.Title, work)() }
	catch := func(work func() error) error { return panics.Catch(alloc.node.Logger, provider.Title, work) }

	// If For panics this stays, for the allocation to release in place of what it may hold.
	made := &provide.Provision{Release: func(context.Context) error { return nil }}
	if guard(func() { made = provider.For(alloc) }); made == nil {
		return nil
	}
	guarded := new(provide.Provision)
	if made.Acquire != nil {
		guarded.Acquire = func(ctx context.Context) error { return catch(func() error { return made.Acquire(ctx) }) }
	}
	if made.Prepare != nil {
		guarded.Prepare = func(ctx context.Context, task string) error {
			return catch(func() error { return made.Prepare(ctx, task) })
		}
	}
	if made.Run != nil {
		guarded.Run = func(ctx context.Context) { guard(func() { made.Run(ctx) }) }
	}
	if made.Withdraw != nil {
		guarded.Withdraw = func(ctx context.Context, task string) { guard(func() { made.Withdraw(ctx, task) }) }
	}
	if made.Release != nil {
		// One that panics counts as done: it would panic again, and the resources before it would never be released.
		guarded.Release = func(ctx context.Context) (err error) {
			guard(func() { err = made.Release(ctx) })
			return err
		}
	}
	return guarded
}
