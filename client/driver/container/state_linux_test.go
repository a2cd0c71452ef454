package container

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/moby/moby/client"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/model"
	"github.com/drover/drover/regression/harness"
)

func TestOddStates(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e *harness.Engine) {
		if paused(t, e); e.Driver == "podman" {
			initialized(t, e)
			killedMonitor(t, e)
		}
	})
}

func paused(t *testing.T, e *harness.Engine) {
	r, ctx := newRig(t, e, nil), drivertest.Context(t)
	r.start("exec sleep 300", nil)
	_, err := e.Client.ContainerPause(ctx, r.core().tasks.find(r.task.ID).record().Container, client.ContainerPauseOptions{})
	must.NoError(t, err)
	must.NoError(t, r.Kill(ctx, r.task.ID))
	status, err := r.Wait(ctx, r.task.ID)
	must.NoError(t, err)
	must.Eq(t, driver.Exit{Code: 137, Signal: 9}, status.Exit)
}

// initialized has a start end half way, when the container has a process and holds its port.
func initialized(t *testing.T, e *harness.Engine) {
	r, ctx, port := newRig(t, e, nil), drivertest.Context(t), harness.Port()
	r.task.Ports = []model.Port{{Label: "a", HostIP: "127.0.0.1", Value: port}}
	_, err := r.prepare("exec sleep 300", keys{"ports": []string{"a"}})
	must.NoError(t, err)
	task := r.core().tasks.find(r.task.ID)
	task.note(func(r *record) { r.Launched = true })
	answer, err := r.core().engines[plugin.DefaultSocket].Send(ctx,
		engine.Request{Method: http.MethodPost, Path: libpod + "/containers/" + task.record().Container + "/init"})
	must.NoError(t, err)
	answer.Close()
	r.destroy()
	harness.AwaitNoTraces(t, task.record().Container)
	drivertest.Eventually(t, "the port to be free", func() bool { return !harness.Listening(port) })
}

func killedMonitor(t *testing.T, e *harness.Engine) {
	dir, job := t.TempDir(), drivertest.NewTask(t)
	d, stop := openDriver(t, e, dir, nil)
	r := &rig{t, d, job}
	r.start(`for word in one two three; do until [ -e /local/$word ]; do usleep 20000; done; echo $word; echo $word! >&2; done; exec sleep 300`, nil)
	say := func(word, stdout, stderr string) {
		must.NoError(t, os.WriteFile(filepath.Join(job.Dir, "local", word), nil, 0o644))
		drivertest.Eventually(t, "the output "+word, func() bool {
			return drivertest.Log(t, job, "stdout.0") == stdout && drivertest.Log(t, job, "stderr.0") == stderr
		})
	}
	say("one", "one\n", "one!\n")
	monitor := r.core().tasks.find(job.ID).record().Pipes.Monitor
	must.NoError(t, monitor.Signal(syscall.SIGKILL))
	must.NoError(t, monitor.Wait(drivertest.Context(t)))
	say("two", "one\ntwo\n", "one!\ntwo!\n")

	stop()
	r.Driver, _ = openDriver(t, e, dir, nil)
	status, err := r.Inspect(drivertest.Context(t), job.ID)
	must.NoError(t, err)
	must.Eq(t, driver.Running, status.State)
	say("three", "one\ntwo\nthree\n", "one!\ntwo!\nthree!\n")
	drivertest.Eventually(t, "the container's removal", func() bool { return r.Destroy(drivertest.Context(t), job.ID) == nil })
}
