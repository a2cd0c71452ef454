package exec

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper/keepertest"
)

func TestTaskSaysThatItWaitsForAVolume(t *testing.T) {
	d, task, hung := newDriver(t, Config{}), newTask(t, "true"), t.TempDir()
	keepertest.HangMount(t, hung)
	task.Mounts = []driver.Mount{{HostPath: hung, TaskPath: "in"}}
	ctx, stop := context.WithCancel(drivertest.Context(t))
	defer stop()
	must.ErrorIs(t, d.Prepare(ctx, task, func(text string) {
		must.StrContains(t, text, hung)
		stop()
	}), context.Canceled)
}

func TestLauncherThatWaitsCanBeKilled(t *testing.T) {
	d, task, ctx := newDriver(t, Config{}), drivertest.NewTask(t), drivertest.Context(t)
	task.Config = map[string]any{"command": "local/slow"}
	lease := keepertest.NewLease(t, filepath.Join(task.Dir, "local/slow"), "#!/bin/sh\n")
	outcome := make(chan error, 1)
	go func() {
		_, err := d.Start(ctx, task)
		outcome <- err
	}()
	lease.AwaitOpener()
	must.NoError(t, d.Kill(ctx, task.ID))
	must.ErrorContains(t, <-outcome, "killed while it was starting")
}
