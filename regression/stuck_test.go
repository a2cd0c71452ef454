//go:build regression

package regression

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// endsWithin is the promise for a task whose kill_timeout is 1s.
const endsWithin = 31 * time.Second

// ticker is a service that holds a port and prints a line ten times a second.
// It is plain busybox, so that it also runs in a root with nothing else.
type ticker struct {
	*harness.Cluster
	t     *testing.T
	port  int
	alloc string
	first harness.Process
}

func startTicker(t *testing.T, driver string, restartAttempts int) *ticker {
	t.Parallel()
	if driver == "exec" {
		harness.RequireRoot(t)
	}
	harness.RequireProgram(t, "busybox")
	busybox, err := exec.LookPath("busybox")
	must.NoError(t, err)
	layout := harness.Layout{Dev: true, ClientConfig: fmt.Sprintf("client {\nchroot_env { %q = %[1]q }\n}", busybox)}
	k := &ticker{Cluster: harness.Start(t, layout), t: t, port: harness.Port()}
	k.Submit(fmt.Sprintf(`job "web" {
		group "web" {
			update { %s }
			network {
				port "http" { static = %d }
			}
			%s
			task "web" {
				driver       = %q
				kill_timeout = "1s"
				config {
					command = %q
					args    = ["sh", "-c", "$0 httpd -f -p %[2]d & while :; do echo tick; $0 sleep 0.1; done", %[5]q, %q]
				}
			}
		}
	}`, noDeployment, k.port, restarts(restartAttempts)+reschedules(0), driver, busybox, k.mark()))
	k.alloc = k.AwaitAllocs(1, "web", api.AllocClientStatusRunning)[0].ID
	k.Await("the task's port and output", func() bool { return harness.Listening(k.port) && k.ticks() > 0 })
	k.first = k.copies()[0]
	return k
}

func (k *ticker) mark() string { return fmt.Sprint("ticker-", k.port) }

// copies leaves out the children that a copy has just forked.
func (k *ticker) copies() []harness.Process {
	marked := slices.DeleteFunc(harness.Processes(), func(p harness.Process) bool { return !slices.Contains(p.Args, k.mark()) })
	return slices.DeleteFunc(slices.Clone(marked), func(p harness.Process) bool {
		return slices.ContainsFunc(marked, func(parent harness.Process) bool { return parent.PID == p.Parent })
	})
}

func (k *ticker) ticks() int {
	return strings.Count(k.Run("alloc", "logs", k.alloc, "web").Stdout, "tick")
}

func (k *ticker) signal(pid int, signal syscall.Signal) { must.NoError(k.t, syscall.Kill(pid, signal)) }

// mustEnd requires that the allocation, the process table and the port agree.
func (k *ticker) mustEnd(after string) {
	var status string
	ended := k.Within(endsWithin, func() bool {
		alloc, _, err := k.API().Allocations().Info(k.alloc, nil)
		must.NoError(k.t, err)
		status = alloc.ClientStatus
		return status != api.AllocClientStatusRunning && len(k.copies()) == 0 && !harness.Listening(k.port)
	})
	if !ended {
		reproduced(k.t, "%s after %s the allocation is %s, with %d copies of its task", endsWithin, after, status, len(k.copies()))
	}
}

func deadTaskOfStoppedParent(t *testing.T, driver string) {
	k := startTicker(t, driver, 0)
	k.signal(k.first.Parent, syscall.SIGSTOP)
	k.signal(k.first.PID, syscall.SIGKILL)
	k.mustEnd("its task was killed")
}

func TestDeadTaskOfStoppedParentEnds(t *testing.T)     { deadTaskOfStoppedParent(t, "raw_exec") }
func TestDeadExecTaskOfStoppedParentEnds(t *testing.T) { deadTaskOfStoppedParent(t, "exec") }

func stopWithStoppedParent(t *testing.T, driver string) {
	k := startTicker(t, driver, 0)
	k.signal(k.first.Parent, syscall.SIGSTOP)
	k.MustRun("job", "stop", "-detach", "web")
	k.mustEnd("its job was stopped")
}

func TestStopEndsTaskOfStoppedParent(t *testing.T)     { stopWithStoppedParent(t, "raw_exec") }
func TestStopEndsExecTaskOfStoppedParent(t *testing.T) { stopWithStoppedParent(t, "exec") }

func killedParent(t *testing.T, driver string) {
	k := startTicker(t, driver, 3)
	k.signal(k.first.Parent, syscall.SIGKILL)
	if k.Within(window, func() bool { return len(k.copies()) > 1 }) {
		reproduced(t, "two copies of the task run after its parent was killed")
	}
	if state := k.TaskState(k.alloc, "web"); state.Failed {
		reproduced(t, "the task has failed, with restarts left and %d copies, after its parent was killed", len(k.copies()))
	}
	must.Len(t, 1, k.copies())
	k.MustRun("job", "stop", "-detach", "web")
	k.mustEnd("its job was stopped")
}

func TestKilledParentLeavesOneCopy(t *testing.T)     { killedParent(t, "raw_exec") }
func TestKilledParentLeavesOneExecCopy(t *testing.T) { killedParent(t, "exec") }

// collector is the process, other than the agent, that has the task's log open.
func (k *ticker) collector() int {
	for _, p := range harness.Processes() {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID))
		if p.PID != k.Server().PID() && slices.ContainsFunc(links, func(link string) bool {
			target, _ := os.Readlink(link)
			return strings.HasSuffix(target, k.alloc+"/alloc/logs/web.stdout.0")
		}) {
			return p.PID
		}
	}
	k.t.Fatal("no process has the task's log open")
	return 0
}

func killedCollector(t *testing.T, driver string) {
	k := startTicker(t, driver, 0)
	k.signal(k.collector(), syscall.SIGKILL)
	before := k.ticks()
	if !k.Within(endsWithin, func() bool { return k.ticks() > before+10 }) {
		reproduced(t, "the log stays at %d lines after its collector was killed", k.ticks())
	}
	must.Eq(t, k.first.PID, k.copies()[0].PID)
}

func TestLogsOutliveTheirCollector(t *testing.T)     { killedCollector(t, "raw_exec") }
func TestExecLogsOutliveTheirCollector(t *testing.T) { killedCollector(t, "exec") }

func TestGuardPausedParentIsTolerated(t *testing.T) {
	k := startTicker(t, "raw_exec", 0)
	k.signal(k.first.Parent, syscall.SIGSTOP)
	time.Sleep(5 * time.Second)
	k.signal(k.first.Parent, syscall.SIGCONT)
	before := k.ticks()
	k.Await("more output", func() bool { return k.ticks() > before+60 })
	must.Eq(t, []harness.Process{k.first}, k.copies())
	must.Eq(t, "running", k.TaskState(k.alloc, "web").State)
}
