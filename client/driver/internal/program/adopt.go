package program

import (
	"context"
	"fmt"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/keeper"
)

// Adopt takes over a task that upstream started. complete fills in what a command that is run in the task needs.
func Adopt(ctx context.Context, k *keeper.Client, task *driver.Task, start *handover.Start, complete func(*keeper.Spec)) (driver.Status, error) {
	spec := specOf(task)
	spec.Foreign = &keeper.ForeignRun{PID: start.PID, StartedAt: start.StartedAt, Executor: start.Helpers.Executor()}
	if len(start.Env) > 0 {
		// Without this, a command gets what /proc shows.
		spec.Env, _ = Environment(start.Env)
	}
	complete(&spec)
	if err := ctx.Err(); err != nil {
		return driver.Status{}, fmt.Errorf("looking for the task's user: %w", err)
	}
	status, err := k.Adopt(ctx, spec, start.Helpers.StopLogging)
	if err == nil {
		err = start.Helpers.End(ctx)
	}
	return status, err
}

// nobody has the same IDs on every Linux.
const nobody = 65534

// OfRunning is the user for commands in a task that is running already. That task is
// adopted even if its user has been deleted or denied since, and its commands then run as nobody.
func (d Users) OfRunning(ctx context.Context, name string) *keeper.User {
	user, err := d.Find(ctx, name)
	if err != nil {
		return &keeper.User{UID: nobody, GID: nobody}
	}
	return user
}
