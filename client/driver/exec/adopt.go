package exec

import (
	"cmp"
	"context"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/internal/program"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/client/keeper/jail"
)

// Adopt implements driver.Adopter.
func (d *Driver) Adopt(ctx context.Context, task *driver.Task, start *handover.Start) (driver.Status, error) {
	status, err := program.Adopt(ctx, d.Client, task, start, func(spec *keeper.Spec) {
		// A config that would be refused at a start is no reason to abandon a task.
		config, _ := d.decode(task.Config, map[string]string{})
		spec.User, spec.WorkDir = d.users.OfRunning(ctx, userOf(task)), cmp.Or(config.WorkDir, "/")
		spec.Jail = &jail.Jail{Root: task.Dir, System: d.config.System(), Seccomp: !d.config.NoSeccomp}
	})
	if err == nil {
		d.HideFrom(task.ID, d.hiding())
	}
	return status, err
}
