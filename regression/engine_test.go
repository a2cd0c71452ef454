//go:build regression

package regression

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// engineGrace is how long an allocation may take to end, beyond its kill_timeout.
const engineGrace = 30 * time.Second

// Upstream has no podman driver of its own, so those cases are for Drover alone.

func TestDockerExitWithheld(t *testing.T) { exitWithheld(t, harness.Docker) }

func TestPodmanExitWithheld(t *testing.T) {
	shownBy(t)
	exitWithheld(t, harness.Podman)
}

func exitWithheld(t *testing.T, kind func(harness.T) *harness.Engine) {
	b := runContainer(t, kind, 0, "wait", "events")
	must.NoError(t, syscall.Kill(b.copies()[0], syscall.SIGKILL))
	b.requireEnd("its container exited")
	must.SliceContainsFunc(t, b.events(), 137, func(e *api.TaskEvent, code int) bool { return e.ExitCode == code })
}

func TestDockerRemovalWithheld(t *testing.T) { removed(t, harness.Docker, "wait", "events") }

func TestPodmanRemovalWithheld(t *testing.T) {
	shownBy(t)
	removed(t, harness.Podman, "wait", "events")
}

func TestGuardDockerRemovalIsNoticed(t *testing.T) { removed(t, harness.Docker) }
func TestGuardPodmanRemovalIsNoticed(t *testing.T) { removed(t, harness.Podman) }

func removed(t *testing.T, kind func(harness.T) *harness.Engine, withheld ...string) {
	b := runContainer(t, kind, 0, withheld...)
	b.engine.Remove(b.engine.Containers()[0].ID)
	b.requireEnd("its container was removed")
}

func TestDockerStopHangs(t *testing.T) { stopHangs(t, harness.Docker) }

func TestGuardPodmanStopOutlastsHang(t *testing.T) { stopHangs(t, harness.Podman) }

func stopHangs(t *testing.T, kind func(harness.T) *harness.Engine) {
	b := runContainer(t, kind, 0, "kill", "stop")
	b.MustRun("job", "stop", "-detach", "box")
	b.requireEnd("its job was stopped through an engine that hangs")
}

func TestDockerEngineRestart(t *testing.T) { engineRestart(t, harness.Docker) }

func TestGuardPodmanEngineRestart(t *testing.T) { engineRestart(t, harness.Podman) }

func engineRestart(t *testing.T, kind func(harness.T) *harness.Engine) {
	b := runContainer(t, kind, 1)
	first := b.copies()
	b.engine.Kill()
	b.Await("a reaction to the engine's absence", func() bool {
		return b.hasEvent("keeps its resources") || b.hasEvent(api.TaskTerminated) || b.status() != api.AllocClientStatusRunning
	})
	must.Eq(t, first, b.copies())
	if !b.hasEvent("keeps its resources") || b.status() != api.AllocClientStatusRunning {
		reproduced(t, "the task counts as ended while its engine is down, though its process runs")
	}

	// Docker now ends the container, and the task restarts. Podman finds it running.
	b.engine.Start()
	b.Await("a task that can be reached again", func() bool {
		must.LessEq(t, 1, len(b.copies()))
		return b.status() == api.AllocClientStatusRunning && b.Run("alloc", "exec", "-i=false", "-t=false", b.alloc, "true").Code == 0
	})
	must.Len(t, 1, b.copies())
	b.MustRun("job", "stop", "box")
	b.requireEnd("its job was stopped")
}

func TestGuardDockerPauseIsTolerated(t *testing.T) {
	b := runContainer(t, harness.Docker, 0)
	first := b.copies()
	b.engine.Signal(syscall.SIGSTOP)
	time.Sleep(5 * time.Second)
	b.engine.Signal(syscall.SIGCONT)
	b.MustRun("alloc", "exec", "-i=false", "-t=false", b.alloc, "true")
	must.Eq(t, first, b.copies())
	must.False(t, b.hasEvent("keeps its resources") || b.hasEvent(api.TaskTerminated))
}

// boxed is a cluster with one running container, which ignores its stop signal and holds a static port.
type boxed struct {
	*harness.Cluster
	t      *testing.T
	engine *harness.Engine
	alloc  string
	port   int
}

func runContainer(t *testing.T, kind func(harness.T) *harness.Engine, attempts int, withheld ...string) *boxed {
	t.Parallel()
	b := &boxed{t: t, engine: kind(t), port: harness.Port()}
	socket := b.engine.Socket
	if len(withheld) > 0 {
		socket = b.engine.Withholding(withheld...)
	}
	b.Cluster = harness.Start(t, harness.Layout{Combined: 1, Config: b.engine.ConfigAt(socket, "")})
	job := harness.OneTask("box", "service", fmt.Sprintf("network {\nport \"http\" { static = %d }\n}", b.port),
		"kill_timeout = \"1s\"\n"+restarts(attempts)+b.engine.Task(fmt.Sprint("exec /bin/sleep ", b.port), `ports = ["http"]`))
	b.Submit(job)
	b.alloc = b.AwaitAllocs(1, "box", api.AllocClientStatusRunning)[0].ID
	b.Await("the task's process", func() bool { return len(b.copies()) == 1 })
	return b
}

func (b *boxed) copies() (pids []int) {
	for _, p := range harness.Processes() {
		if slices.Equal(p.Args, []string{"/bin/sleep", fmt.Sprint(b.port)}) {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

func (b *boxed) status() string {
	alloc, _, err := b.API().Allocations().Info(b.alloc, nil)
	must.NoError(b.t, err)
	return alloc.ClientStatus
}

func (b *boxed) events() []*api.TaskEvent { return b.TaskState(b.alloc, "main").Events }

func (b *boxed) hasEvent(text string) bool {
	return slices.ContainsFunc(b.events(), func(e *api.TaskEvent) bool { return strings.Contains(e.Type+e.DisplayMessage, text) })
}

func (b *boxed) requireEnd(after string) {
	b.t.Helper()
	if !b.Within(time.Second+engineGrace, func() bool { return b.status() != api.AllocClientStatusRunning }) {
		reproduced(b.t, "the allocation still reads running %s after %s", engineGrace, after)
	}
	if len(b.copies()) > 0 {
		reproduced(b.t, "the allocation has ended, but its process runs, after %s", after)
	}
	b.engine.AwaitClean(b.alloc)
	must.False(b.t, harness.Listening(b.port))
}
