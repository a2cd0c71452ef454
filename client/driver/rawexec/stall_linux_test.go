package rawexec

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper/keepertest"
)

func TestTaskSaysThatItWaitsForItsProgram(t *testing.T) {
	t.Parallel()
	d, task := newDriver(t, Config{Enabled: true}), newTask(t, map[string]any{"command": "local/slow"})
	lease := keepertest.NewLease(t, filepath.Join(task.Dir, "local/slow"), "#!/bin/sh\necho ran\n")
	var said string
	must.NoError(t, d.(driver.Preparer).Prepare(drivertest.Context(t), task, func(text string) {
		said = text
		lease.Release()
	}))
	must.Eq(t, `Waiting for command "local/slow" to open`, said)
	must.Eq(t, "ran", output(t, d, task))
}

func TestHungWorkDirHoldsNeitherAStopNorAStart(t *testing.T) {
	t.Parallel()
	hung := t.TempDir()
	keepertest.HangMount(t, hung)
	d, task := newDriver(t, Config{Enabled: true}), newTask(t, map[string]any{"command": "true", "work_dir": hung})
	ctx, stop := context.WithCancel(drivertest.Context(t))
	defer stop()
	must.ErrorIs(t, d.(driver.Preparer).Prepare(ctx, task, func(text string) {
		must.StrContains(t, text, hung)
		stop()
	}), context.Canceled)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := d.Start(ctx, task)
	must.ErrorIs(t, err, context.DeadlineExceeded)
	must.False(t, errors.Is(err, driver.ErrInvalidTask))
}

func TestSlowUserLookupIsNoUnknownUser(t *testing.T) {
	bin := t.TempDir()
	must.NoError(t, os.WriteFile(filepath.Join(bin, "getent"), []byte("#!/bin/sh\nexec /bin/sleep 60\n"), 0o755))
	t.Setenv("PATH", bin)
	d, task := newDriver(t, Config{Enabled: true}), newTask(t, shell("true"))
	task.User = "in-a-slow-directory"
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := d.Start(ctx, task)
	must.ErrorContains(t, err, "looking for the task's user")
	must.False(t, errors.Is(err, driver.ErrInvalidTask))
}
