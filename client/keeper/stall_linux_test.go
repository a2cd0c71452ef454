package keeper_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/client/keeper/keepertest"
)

// startStalled begins a start of another task, and returns its outcome once the keeper is at work on it.
func (n *node) startStalled(spec keeper.Spec) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := n.client.Start(n.ctx, spec)
		outcome <- err
	}()
	drivertest.Eventually(n, "the start to stall", func() bool {
		ctx, cancel := context.WithTimeout(n.ctx, 200*time.Millisecond)
		defer cancel()
		_, err := n.client.Inspect(ctx, spec.ID)
		return err != nil
	})
	return outcome
}

func (n *node) otherSpec(script string) keeper.Spec {
	spec := n.spec(script)
	spec.ID.Task = "other"
	return spec
}

func TestStalledStartHoldsUpNoOtherTaskAndCanBeKilled(t *testing.T) {
	for name, stall := range map[string]func(t *testing.T, spec *keeper.Spec, dir string){
		"program": func(t *testing.T, spec *keeper.Spec, dir string) {
			spec.Path = filepath.Join(dir, "program")
			keepertest.NewLease(t, spec.Path, "#!/bin/sh\n")
		},
		"interpreter": func(t *testing.T, spec *keeper.Spec, dir string) {
			spec.Path = filepath.Join(dir, "program")
			must.NoError(t, os.WriteFile(spec.Path, []byte("#!"+dir+"/shell\n"), 0o755))
			keepertest.NewLease(t, dir+"/shell", "#!/bin/sh\n")
		},
		"working directory": func(t *testing.T, spec *keeper.Spec, dir string) {
			spec.WorkDir = dir
			keepertest.HangMount(t, dir)
		},
		"log directory": func(t *testing.T, spec *keeper.Spec, dir string) {
			spec.Logs.Dir = dir
			keepertest.HangMount(t, dir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.open()
			n.start(gate("end") + "exit 3")
			first := n.keeperPID()
			stalled := n.otherSpec("true")
			stall(t, &stalled, t.TempDir())
			outcome := n.startStalled(stalled)

			n.openGate("end")
			must.Eq(t, driver.Exit{Code: 3}, n.wait())
			must.NoError(t, n.client.Destroy(n.ctx, n.task.ID))
			// These megabytes make the keeper collect garbage, for which all its threads must stop.
			for range 8 {
				spec := n.spec("exit 4")
				for range 10 {
					spec.Args = append(spec.Args, strings.Repeat("x", 100<<10))
				}
				_, err := n.client.Start(n.ctx, spec)
				must.NoError(t, err)
				must.Eq(t, driver.Exit{Code: 4}, n.wait())
				must.NoError(t, n.client.Destroy(n.ctx, n.task.ID))
			}

			must.NoError(t, n.client.Kill(n.ctx, stalled.ID))
			must.ErrorContains(t, <-outcome, "killed while it was starting")
			must.Eq(t, first, n.keeperPID())
		})
	}
}

func TestStalledStartGoesOnWhenItsProgramOpens(t *testing.T) {
	n := newNode(t)
	n.open()
	spec := n.spec("")
	spec.Path = filepath.Join(n.task.Dir, "program")
	lease := keepertest.NewLease(t, spec.Path, "#!/bin/sh\nexit 5\n")
	outcome := n.startStalled(spec)
	lease.Release()
	must.NoError(t, <-outcome)
	must.Eq(t, driver.Exit{Code: 5}, n.wait())
}

func TestStalledStartEndsAndNamesItsProgram(t *testing.T) {
	n := newNode(t)
	n.open()
	spec := n.spec("")
	spec.Path = filepath.Join(n.task.Dir, "program")
	keepertest.NewLease(t, spec.Path, "#!/bin/sh\n")
	_, err := n.client.Start(n.ctx, spec)
	must.ErrorContains(t, err, spec.Path)
	must.False(t, errors.Is(err, driver.ErrInvalidTask))
	must.Eq(t, driver.Absent, n.inspect().State)
}

func TestTaskEndsThoughItsLogsHang(t *testing.T) {
	n := newNode(t)
	n.open()
	n.start(gate("end") + "echo late; exit 3")
	keepertest.HangMount(t, n.task.Logs.Dir)
	n.openGate("end")
	must.Eq(t, driver.Exit{Code: 3}, n.wait())
}

func TestTasksGetTheAgentsOriginalLimitOnOpenFiles(t *testing.T) {
	n := newNode(t)
	// Two agents of different binaries would take turns at replacing each other's keeper.
	must.NoError(t, syscall.Kill(n.startThroughAgent("ulimit -Sn 300", "ulimit -Sn"), syscall.SIGKILL))
	n.awaitNoKeeper()
	n.open()
	n.wait()
	must.Eq(t, "300\n", n.stdout())
}
