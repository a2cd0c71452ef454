package keeper

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/blocking"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper/internal/fence"
	"github.com/drover/drover/client/keeper/internal/foreign"
	"github.com/drover/drover/client/keeper/jail"
	"github.com/drover/drover/internal/retry"
)

// task is one start of one task. A single goroutine, in start or in adopt,
// takes it to its end.
type task struct {
	server *server
	name   string
	// record's FinishedAt and Exit may be read once ended is closed. The other
	// fields, and startErr, may be read once launched is closed.
	record
	startErr error
	streams  []*stream
	env      []string
	// orphan is the main process of a task that an earlier keeper started.
	orphan proc.Handle
	// watch, if any, learns the exit of a foreign task.
	watch *foreign.Watch

	launched chan struct{}
	// answer closes launched for a task of an earlier keeper.
	answer func()
	ended  chan struct{}
	// wanted ends with kill.
	wanted context.Context
	kill   func()
	// resume ends with allow, when a foreign task's output may be read. flowing closes once it is.
	resume  context.Context
	allow   func()
	flowing chan struct{}
}

const (
	launchTimeout = 12 * time.Second
	// abortTimeout is how long a failed start waits for its process to die.
	abortTimeout = time.Second
)

var (
	errKilled     = errors.New("the task was killed while it was starting")
	errSlowLaunch = fmt.Errorf("still waiting after %s; a file is locked or a mount hangs", launchTimeout)
)

func (s *server) newTask(name string, rec record) *task {
	t := &task{
		server:   s,
		name:     name,
		record:   rec,
		launched: make(chan struct{}),
		ended:    make(chan struct{}),
		flowing:  make(chan struct{}),
	}
	t.resume, t.allow = context.WithCancel(context.Background())
	t.answer = sync.OnceFunc(func() { close(t.launched) })
	wanted, cancel := context.WithCancelCause(context.Background())
	t.wanted, t.kill = wanted, func() { cancel(errKilled) }
	return t
}

func (t *task) path(suffix string) string {
	return filepath.Join(t.server.dir, tasksDir, t.name+suffix)
}

func (t *task) warn(what string, err error) {
	if err != nil {
		t.server.warn("task %s: %s: %v", t.ID, what, err)
	}
}

func (t *task) start(spec Spec) {
	ctx, cancel := context.WithTimeoutCause(t.wanted, launchTimeout, errSlowLaunch)
	defer cancel()
	exited, err := t.launch(ctx, spec)
	if err != nil {
		t.abort(err)
		return
	}
	close(t.launched)
	process := t.Process.Open()
	t.pin(process)
	process.Close()
	// A new goroutine, because this one's stack has grown.
	go t.supervise(exited)
}

// abort clears up after a start that failed.
func (t *task) abort(cause error) {
	t.startErr = cause
	t.warn("killing it", t.Process.Signal(unix.SIGKILL))
	// A process that cannot die yet, as on a hung mount, will never run the program and holds no port.
	ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
	defer cancel()
	_ = blocking.Run(ctx, func() error {
		t.clearFence(0)
		return nil
	})
	t.closeOutput()
	t.warn("removing its record", removeIfPresent(t.path(recordSuffix)))
	close(t.launched)
	t.server.markEnded(t)
}

// launch writes down what it will make before it makes it, so that a successor
// can clear up after a crash at any point.
func (t *task) launch(ctx context.Context, spec Spec) (<-chan driver.Exit, error) {
	limitDevices := spec.Jail != nil && len(spec.Jail.DeviceRules) > 0
	t.Fence = t.server.fences.Plan(t.name, limitDevices)
	t.Setting, t.env = settingOf(spec), spec.Env
	t.StartedAt = time.Now().UTC()
	if err := appendRecord(t.path(recordSuffix), t.record); err != nil {
		return nil, fmt.Errorf("recording the start: %w", err)
	}
	limits := fence.Limits{CPUShares: spec.CPUShares, Memory: spec.MemoryLimit, MemoryReserve: spec.MemoryReserve}
	atFirst := limits
	if spec.Jail != nil {
		atFirst = withRoomForLauncher(limits)
	}
	if err := t.server.fences.Build(t.Fence, atFirst); err != nil {
		return nil, fmt.Errorf("creating the task's cgroup: %w", err)
	}
	if limitDevices {
		if err := t.server.fences.LimitDevices(t.Fence, spec.Jail.DeviceRules); err != nil {
			return nil, fmt.Errorf("limiting the task's devices: %w", err)
		}
	}
	stdio, err := t.openStdio(ctx, spec.User)
	defer func() {
		for _, fd := range stdio {
			unix.Close(int(fd))
		}
	}()
	if err != nil {
		return nil, fmt.Errorf("opening the task's logs: %w", err)
	}

	if spec.Jail != nil {
		return t.spawnJailed(ctx, spec, limits, stdio)
	}
	return t.spawn(ctx, spec, stdio)
}

func settingOf(spec Spec) *Spec {
	setting := &Spec{WorkDir: spec.WorkDir, User: spec.User, Network: spec.Network, OOMScoreAdj: spec.OOMScoreAdj, Cores: spec.Cores}
	if j := spec.Jail; j != nil {
		setting.Jail = &jail.Jail{Root: j.Root, System: j.System, Capabilities: j.Capabilities, Seccomp: j.Seccomp, Landlock: j.Landlock}
	}
	return setting
}

// spawn records the task's process before it lets that run anything.
func (t *task) spawn(ctx context.Context, spec Spec, stdio []uintptr) (<-chan driver.Exit, error) {
	if spec.OOMScoreAdj == 0 {
		defer t.server.spawner.holdScore()()
	}
	child, err := t.server.cores.place(t, spec.Cores, func(affinity []uint16) (child, error) {
		spec.Cores = affinity
		return t.server.spawner.spawn(spec, t.Fence, stdio)
	})
	if err != nil {
		return nil, err
	}
	if spec.OOMScoreAdj != 0 {
		t.warn("setting its oom_score_adj", setScore(strconv.Itoa(child.PID), spec.OOMScoreAdj))
	}
	t.Process = child.id
	t.warn("recording its process", appendRecord(t.path(recordSuffix), record{Process: t.Process}))
	if err := child.Exec(ctx); err != nil {
		return nil, execFailure(spec.Path, spec.WorkDir, err)
	}
	return child.exited, nil
}

// adopt takes over a task from the record of an earlier keeper.
func (t *task) adopt() {
	switch {
	case t.BootID != t.server.bootID:
		// After a reboot, these would name other people's processes.
		t.Process, t.Fence = proc.ID{}, fence.Fence{}
		t.takeOver()
	case t.Retired.PID != 0:
		t.follow()
	default:
		t.takeOver()
	}
}

func (t *task) takeOver() {
	if t.BootID == t.server.bootID {
		t.resumeOutput()
	}
	if t.isRelay() {
		t.relay()
		return
	}
	if !t.Process.Alive() {
		// Finish before answering, so that the agent never sees this task as running.
		defer t.answer()
		defer time.AfterFunc(time.Second, t.answer).Stop()
		// Its PID may have been reused, so it no longer names the task's session.
		t.finish(0, t.blameOOM(t.orphanExit()))
		return
	}
	t.Fence.Thaw()
	t.answer()
	t.pin(t.orphan)

	exited := make(chan driver.Exit, 1)
	go func() {
		// Only the end of the context makes this fail.
		_ = t.Process.Wait(context.Background())
		exited <- t.orphanExit()
	}()
	t.supervise(exited)
}

func (t *task) supervise(exited <-chan driver.Exit) {
	select {
	case exit := <-exited:
		t.finish(t.Process.PID, t.blameOOM(exit))
	case <-t.wanted.Done():
		t.warn("killing it", t.Process.Signal(unix.SIGKILL))
		t.clearFence(t.Process.PID)
		t.finish(t.Process.PID, <-exited)
	}
}

// blameOOM goes by the code, as which a shell passes on the death of its child.
func (t *task) blameOOM(exit driver.Exit) driver.Exit {
	exit.OOMKilled = exit.Code == proc.Signalled+int(unix.SIGKILL) && (exit.OOMKilled || t.Fence.SawOOMKill())
	return exit
}

// finish runs once the main process is gone.
func (t *task) finish(session int, exit driver.Exit) {
	t.clearFence(session)
	t.closeOutput()
	t.releaseForeign()
	t.FinishedAt, t.Exit = cmp.Or(t.ToldAt, time.Now().UTC()), exit
	err := appendRecord(t.path(recordSuffix), record{FinishedAt: t.FinishedAt, Exit: exit})
	if !errors.Is(err, os.ErrNotExist) {
		t.warn("recording its exit", err)
	}
	// An unmount can take milliseconds, for which the news of the exit should not wait.
	t.server.unpinning.Go(func() { proc.Unpin(t.pinPath()) })
	t.server.markEnded(t)
}

// clearFence returns only when no process of the task is left. One that cannot
// die, as on a hung mount, keeps the task running: it still holds its ports.
func (t *task) clearFence(session int) {
	t.server.cores.remove(t)
	backoff := retry.Backoff{First: 200 * time.Microsecond, Max: time.Second}
	for attempt, warned := 0, false; ; attempt++ {
		empty, err := t.Fence.Clear(session)
		if empty {
			t.warn("removing its cgroup", err)
			return
		}
		pause := backoff.Delay(attempt)
		if pause == backoff.Max && !warned {
			warned = true
			t.server.warn("task %s: waiting for processes that SIGKILL has not ended", t.ID)
		}
		time.Sleep(pause)
	}
}

func (t *task) status() driver.Status {
	select {
	case <-t.ended:
		return driver.Status{State: driver.Exited, StartedAt: t.StartedAt, FinishedAt: t.FinishedAt, Exit: t.Exit}
	default:
		return driver.Status{State: driver.Running, StartedAt: t.StartedAt}
	}
}

func (t *task) locate() (response, error) {
	where, err := json.Marshal(record{Fence: t.Fence, Setting: t.Setting, Process: t.Process})
	return response{Status: t.status(), Record: where, Env: t.env}, err
}

func (t *task) wait(ctx context.Context) (driver.Status, error) {
	select {
	case <-t.ended:
		return t.status(), nil
	case <-ctx.Done():
		return driver.Status{}, ctx.Err()
	}
}

// awaitResumed does not report a task as running that had ended.
func (t *task) awaitResumed(ctx context.Context) (driver.Status, error) {
	t.allow()
	if t.Foreign != nil {
		select {
		case <-t.flowing:
		case <-t.ended:
		case <-ctx.Done():
			return driver.Status{}, ctx.Err()
		}
	}
	if !t.isRelay() && !t.Process.Alive() {
		return t.wait(ctx)
	}
	return t.status(), nil
}

func (t *task) signal(signal unix.Signal) error {
	if t.status().State != driver.Running {
		return nil
	}
	return t.Process.Signal(signal)
}
