package container

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper/keepertest"
	"github.com/drover/drover/model"
	"github.com/drover/drover/regression/harness"
)

// core is the part that both drivers share.
func (r *rig) core() *Driver {
	if docker, ok := r.Driver.(*Docker); ok {
		return &docker.Driver
	}
	return r.Driver.(*Driver)
}

func TestStalls(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *harness.Engine) {
		for name, test := range map[string]func(*testing.T, *harness.Engine){"stopped monitor": stoppedMonitor, "hung logs": hungLogs} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, engine)
			})
		}
	})
}

// stoppedMonitor has a task exit under a conmon or a shim that notices nothing.
func stoppedMonitor(t *testing.T, engine *harness.Engine) {
	r, port := newRig(t, engine, nil), harness.Port()
	r.task.Ports = []model.Port{{Label: "a", HostIP: "127.0.0.1", Value: port}}
	r.start(fmt.Sprintf("httpd -p %d; until [ -e /local/end ]; do usleep 50000; done", port), keys{"ports": []string{"a"}})
	task := r.core().tasks.find(r.task.ID)
	stat, err := proc.ReadStat(task.record().PID)
	must.NoError(t, err)
	monitor, err := proc.Identify(stat.Parent)
	must.NoError(t, err)
	must.NoError(t, monitor.Signal(syscall.SIGSTOP))
	defer func() { must.NoError(t, monitor.Signal(syscall.SIGCONT)) }()
	must.NoError(t, os.WriteFile(filepath.Join(r.task.Dir, "local/end"), nil, 0o644))

	drivertest.Eventually(t, "the task to exit", func() bool { return task.emptyFor(task.record().PID) > 0 })
	task.mu.Lock()
	task.emptySince = task.emptySince.Add(-exitNoticeTimeout)
	task.mu.Unlock()
	var status driver.Status
	drivertest.Eventually(t, "the exit to be noticed", func() bool {
		status, err = r.Inspect(drivertest.Context(t), r.task.ID)
		return err == nil && status.State == driver.Exited
	})
	must.Eq(t, driver.Exit{}, status.Exit)
	drivertest.Eventually(t, "the container's removal", func() bool { return r.Destroy(drivertest.Context(t), r.task.ID) == nil })
	must.False(t, harness.Listening(port))
}

func hungLogs(t *testing.T, engine *harness.Engine) {
	stalled := newRig(t, engine, nil)
	keepertest.HangMount(t, stalled.task.Logs.Dir)
	_, err := stalled.prepare("echo lost; exit 3", nil)
	must.NoError(t, err)
	ended := make(chan driver.Status, 1)
	go func() {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, _ = stalled.Start(ctx, stalled.task)
		status, _ := stalled.Wait(ctx, stalled.task.ID)
		ended <- status
	}()
	task := stalled.core().tasks.find(stalled.task.ID)
	drivertest.Eventually(t, "the start", func() bool { return !task.record().StartedAt.IsZero() })

	output, _ := rigOn(t, stalled.Driver, drivertest.NewTask(t)).run("echo other", nil)
	must.Eq(t, "other\n", output)
	must.Eq(t, driver.Exit{Code: 3}, (<-ended).Exit)
}
