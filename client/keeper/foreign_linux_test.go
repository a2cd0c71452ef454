package keeper_test

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper"
)

// foreignTask is a script that is started as upstream would: by an executor, and with a FIFO that it only writes to.
type foreignTask struct {
	spec              keeper.Spec
	process, executor proc.ID
	logmon            *os.File
}

func (n *node) startForeign(script string, told handover.Exit) *foreignTask {
	fifo := filepath.Join(n.task.Logs.Dir, handover.FIFOName(n.task.ID.Task, "stdout"))
	must.NoError(n, syscall.Mkfifo(fifo, 0o600))
	logmon, err := os.OpenFile(fifo, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must.NoError(n, err)
	n.Cleanup(func() { logmon.Close() })

	socket := filepath.Join(os.TempDir(), "executor-"+strconv.FormatInt(time.Now().UnixNano(), 36))
	listener, err := net.Listen("unix", socket)
	must.NoError(n, err)
	n.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = json.NewEncoder(conn).Encode(told)
			conn.Close()
		}
	}()

	executor := exec.Command("/bin/sh", "-c", `env "$2" "$3" sh -c "$0" >"$1" & echo $! >pid.new; mv pid.new pid; wait; read -r never`, script, fifo,
		"NOMAD_ALLOC_ID="+n.task.ID.AllocID, "NOMAD_TASK_NAME="+n.task.ID.Task)
	executor.Dir, executor.SysProcAttr = n.task.Dir, &syscall.SysProcAttr{Setsid: true}
	_, err = executor.StdinPipe()
	must.NoError(n, err)
	must.NoError(n, executor.Start())
	n.Cleanup(func() {
		_ = executor.Process.Kill()
		_ = executor.Wait()
	})
	n.awaitFile("pid")
	text, _ := os.ReadFile(filepath.Join(n.task.Dir, "pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))

	f := &foreignTask{spec: n.spec(""), logmon: logmon}
	f.process, _ = proc.Identify(pid)
	f.executor, _ = proc.Identify(executor.Process.Pid)
	f.spec.Foreign = &keeper.ForeignRun{PID: pid, StartedAt: time.Now(), Executor: handover.Executor{PID: f.executor.PID, Socket: socket}}
	return f
}

func (f *foreignTask) stopLogging(context.Context) error { return f.logmon.Close() }

func TestForeignOutputIsReadOnlyOnceUpstreamHasStopped(t *testing.T) {
	n := newNode(t)
	f := n.startForeign("(setsid "+string(n.sleeper)+" &); echo one; "+gate("a")+"echo two; touch wrote; "+gate("b")+"exit 4", handover.Exit{Code: 4})
	n.sleeper.Await(t, 1)
	n.open()
	interrupted := errors.New("interrupted")
	_, err := n.client.Adopt(n.ctx, f.spec, func(context.Context) error { return interrupted })
	must.ErrorIs(t, err, interrupted)
	first := make([]byte, 4)
	drivertest.Eventually(t, "upstream to read on", func() bool { count, _ := f.logmon.Read(first); return count > 0 })
	must.Eq(t, "one\n", string(first))

	// Now nothing of upstream's reads, and there is no keeper.
	f.logmon.Close()
	n.crash()
	n.openGate("a")
	n.awaitFile("wrote")
	n.open()
	for range 2 {
		status, err := n.client.Adopt(n.ctx, f.spec, func(context.Context) error { return nil })
		must.NoError(t, err)
		must.Eq(t, driver.Running, status.State)
	}
	n.openGate("b")
	must.Eq(t, driver.Exit{Code: 4}, n.wait())
	must.Eq(t, "two\n", n.stdout())
	must.SliceEmpty(t, n.sleeper.PIDs())
	must.FileNotExists(t, f.spec.Foreign.Executor.Socket)
	drivertest.Eventually(t, "the executor and the holder to go", func() bool {
		return !f.executor.Alive() && len(drivertest.Processes("drover-holder", n.recordPath())) == 0
	})
}

func (n *node) recordPath() string {
	paths, _ := filepath.Glob(filepath.Join(n.dir, "tasks", "*.json"))
	must.Len(n, 1, paths)
	return strings.TrimSuffix(paths[0], ".json")
}

func TestForeignTaskThatHasEndedHasItsExecutorsExit(t *testing.T) {
	n := newNode(t)
	ended := time.Now().Add(-time.Hour).UTC()
	f := n.startForeign(gate("end"), handover.Exit{Code: 137, Signal: 9, OOMKilled: true, Time: ended})
	n.openGate("end")
	must.NoError(t, f.process.Wait(n.ctx))
	n.open()
	status, err := n.client.Adopt(n.ctx, f.spec, f.stopLogging)
	must.NoError(t, err)
	must.Eq(t, driver.Exited, status.State)
	must.Eq(t, driver.Exit{Code: 137, Signal: 9, OOMKilled: true}, status.Exit)
	must.True(t, ended.Equal(status.FinishedAt))
	must.NoError(t, f.executor.Wait(n.ctx))
}

func TestReusedPIDIsNotAdopted(t *testing.T) {
	n := newNode(t)
	f := n.startForeign(gate("end"), handover.Exit{})
	// The task is another one, which had that PID a minute ago.
	n.task.ID.AllocID = "other"
	f.spec.ID = n.task.ID
	f.spec.Foreign.Executor, f.spec.Foreign.StartedAt = handover.Executor{}, time.Now().Add(-time.Minute)
	n.open()
	status, err := n.client.Adopt(n.ctx, f.spec, f.stopLogging)
	must.NoError(t, err)
	must.Eq(t, driver.Exit{Unknown: true}, status.Exit)
	must.NoError(t, n.client.Destroy(n.ctx, n.task.ID))
	must.True(t, f.process.Alive() && f.executor.Alive())
	must.NoError(t, f.process.Signal(syscall.SIGKILL))
}
