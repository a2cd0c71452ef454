package container

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/process"
	"github.com/drover/drover/internal/retry"
)

// exitNoticeTimeout is how long an engine gets to notice that a container has no process left.
const exitNoticeTimeout = 15 * time.Second

var absent = driver.Status{State: driver.Absent}

// Inspect implements driver.Driver.
func (d *Driver) Inspect(ctx context.Context, id driver.TaskID) (driver.Status, error) {
	if t := d.tasks.find(id); t != nil {
		return d.inspect(ctx, t)
	}
	return absent, nil
}

// Wait implements driver.Driver. It relies on the engine to report the exit.
func (d *Driver) Wait(ctx context.Context, id driver.TaskID) (driver.Status, error) {
	for t := d.tasks.find(id); t != nil; t = d.tasks.find(id) {
		status, err := d.inspect(ctx, t)
		if err != nil || status.State != driver.Running {
			return status, cmp.Or(ctx.Err(), err)
		}
		rec := t.record()
		e, err := d.engineAt(rec.Socket)
		if err != nil {
			return status, err
		}
		exit := e.ContainerWait(ctx, rec.Container, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
		select {
		case <-exit.Result:
		case err := <-exit.Error:
			if !errdefs.IsNotFound(err) {
				return status, cmp.Or(ctx.Err(), err)
			}
		}
		if status, err = d.inspect(ctx, t); err != nil || status.State != driver.Running || !retry.Sleep(ctx, 100*time.Millisecond) {
			return status, cmp.Or(ctx.Err(), err)
		}
	}
	return absent, nil
}

func (d *Driver) inspect(ctx context.Context, t *task) (driver.Status, error) {
	rec := t.record()
	if rec.Final != nil {
		return *rec.Final, nil
	} else if !rec.Launched {
		return absent, nil
	} else if rec.Adopting {
		return driver.Status{}, errAdopting
	}
	e, err := d.engineAt(rec.Socket)
	if err != nil {
		return driver.Status{}, err
	}
	bounded, cancel := engine.WithDeadline(ctx, rec.Forced != nil)
	defer cancel()
	found, err := e.Inspect(bounded, rec.Container)
	rec = t.record() // a stop may have gone ahead meanwhile
	switch {
	case errdefs.IsNotFound(err) && rec.StartedAt.IsZero():
		return absent, nil
	case errdefs.IsNotFound(err):
		return d.finalize(ctx, t, driver.Exit{Unknown: true}, time.Now())
	case err != nil && rec.Forced != nil:
		return d.finalize(ctx, t, *rec.Forced, time.Now())
	case err != nil:
		return driver.Status{}, e.Simplify(err)
	}

	state := found.State
	if isUnstarted(state) && rec.StartedAt.IsZero() {
		return absent, nil
	}
	if rec.StartedAt.IsZero() {
		t.note(func(r *record) { r.noteStart(found, d.dialect) })
		rec = t.record()
	}
	d.watchMemory(t)
	t.holdMain()
	logs := d.collect(t, e)
	logs.awaitFiles(bounded)
	running := driver.Status{State: driver.Running, StartedAt: rec.StartedAt, Address: addressOf(found, rec)}
	// Nothing has watched the memory of one that ended while no agent ran.
	// On a busy machine Docker too can miss that a container ran out of memory.
	if kill := int(syscall.SIGKILL); !state.OOMKilled && state.ExitCode == 128+kill && rec.LastSignal != kill && !rec.RanOutOfMemory {
		rec.RanOutOfMemory = process.WasOOMKilled(rec.Container)
	}
	exit := exitOf(state, rec)
	live := isLive(state) && !isUnstarted(state)
	if live && t.emptyFor(state.Pid) < exitNoticeTimeout {
		return running, nil
	}
	if live || !isOver(state.Status) && state.Pid != 0 {
		exit = *cmp.Or(rec.Forced, &driver.Exit{Unknown: true})
		t.note(func(r *record) { r.Forced = &exit })
	}
	if drained, err := logs.drain(bounded); err != nil {
		t.stopCollecting()
		return driver.Status{}, err
	} else if !drained {
		return running, nil
	}
	return d.finalize(ctx, t, exit, cmp.Or(parseTime(state.FinishedAt), time.Now()))
}

func (r *record) noteStart(found *container.InspectResponse, f dialect) {
	state := found.State
	r.StartedAt, r.StopSignal = cmp.Or(parseTime(state.StartedAt), time.Now().UTC()), found.Config.StopSignal
	r.LogFile = f.logFile(found)
	if process.InContainer(state.Pid, r.Container) {
		r.PID, r.Pipes = state.Pid, process.PipesOf(state.Pid, r.Container)
	}
}

// finalize records how a container ended. It first kills any process that the engine has
// lost track of, which would otherwise run beside the task's next start.
func (d *Driver) finalize(ctx context.Context, t *task, exit driver.Exit, at time.Time) (driver.Status, error) {
	if exit.Unknown {
		exit = t.exitByKernel()
	}
	if rec := t.record(); rec.PID != 0 {
		if _, err := process.KillAll(ctx, rec.Container); err != nil {
			return driver.Status{}, errors.Join(errors.New("the container has ended, yet its processes have not"), err)
		}
	}
	t.stopCollecting()
	if err := t.endRelay(ctx, d.config.Relay); err != nil {
		return driver.Status{}, err
	}
	t.note(func(r *record) {
		if at.Before(r.StartedAt) { // Docker can note the end of a short run first
			at = r.StartedAt
		}
		r.Final = cmp.Or(r.Final, &driver.Status{State: driver.Exited, StartedAt: r.StartedAt, FinishedAt: at.UTC(), Exit: exit})
	})
	return *t.record().Final, nil
}

// holdMain gets ready for an engine that loses the exit code, as when the container's monitor dies.
func (t *task) holdMain() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.main == nil && t.rec.PID != 0 && !t.destroyed {
		t.main = process.OpenMain(t.rec.PID, t.rec.Container)
	}
}

func (t *task) exitByKernel() driver.Exit {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.main.Exit()
}

// watchMemory makes up for an engine that does not report when a container runs out of memory.
func (d *Driver) watchMemory(t *task) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rec := t.rec
	if !d.dialect.missesOOM() || t.endWatch != nil || t.destroyed || !process.InContainer(rec.PID, rec.Container) {
		return
	}
	ctx, cancel := context.WithCancel(d.life)
	t.endWatch = cancel
	d.spawn(func() {
		if process.AwaitOOM(ctx, rec.PID) {
			t.note(func(r *record) { r.RanOutOfMemory = true })
		}
	})
}

// emptyFor says for how long a container has been seen to have no process. If the agent
// cannot see its processes, that goes by the PID which the engine gives.
func (t *task) emptyFor(reported int) time.Duration {
	rec := t.record()
	empty := reported == 0
	if rec.PID != 0 {
		empty = !process.InContainer(rec.PID, rec.Container) && !process.Any(rec.Container)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !empty {
		t.emptySince = time.Time{}
		return 0
	}
	t.emptySince = cmp.Or(t.emptySince, time.Now())
	return time.Since(t.emptySince)
}

// parseTime returns the zero time for an event that has not happened, which engines report as year 1 or 1970.
func parseTime(text string) time.Time {
	if at, err := time.Parse(time.RFC3339Nano, text); err == nil && at.Unix() > 0 {
		return at.UTC()
	}
	return time.Time{}
}

func addressOf(found *container.InspectResponse, rec record) *driver.Address {
	if found.NetworkSettings == nil {
		return nil
	}
	networks := found.NetworkSettings.Networks
	for _, name := range slices.Sorted(maps.Keys(networks)) {
		if networks[name] == nil {
			continue
		}
		ip, address := networks[name].IPAddress, rec.Address
		if v6 := networks[name].GlobalIPv6Address; rec.AdvertisesIPv6 && v6.IsValid() {
			ip, address.Advertise = v6, true
		}
		if ip.IsValid() {
			address.IP = ip.String()
			return &address
		}
	}
	return nil
}

// The states that only podman has, and that the driver has to tell from others.
const (
	stateConfigured  container.ContainerState = "configured"
	stateInitialized container.ContainerState = "initialized"
	stateStopping    container.ContainerState = "stopping"
	stateStopped     container.ContainerState = "stopped"
)

// isLive reports whether the engine says that a container's program runs, or is about to again.
func isLive(state *container.State) bool {
	switch state.Status {
	case container.StateRunning, container.StatePaused, container.StateRestarting, stateStopping:
		return true
	default:
		return state.Running || state.Paused
	}
}

// isUnstarted reports whether the engine knows of no run of a container's program. It may have a PID all the
// same: that of the runtime, which waits for the word to start or, after a start that failed late, is long gone.
func isUnstarted(state *container.State) bool {
	switch state.Status {
	case container.StateCreated, stateConfigured, stateInitialized:
		return true
	default:
		return !isLive(state) && parseTime(state.StartedAt).IsZero()
	}
}

// isOver is false of every state in which a container may hold a process or a port.
func isOver(status container.ContainerState) bool {
	return status == container.StateExited || status == stateStopped || status == container.StateDead
}

// exitOf names a signal only if it is known to have been sent, since engines give no more than a code.
func exitOf(state *container.State, rec record) driver.Exit {
	const signalled, kill = 128, 9
	// An engine that has not seen the end gives the code 0.
	sawEnd := state.Status == container.StateExited || state.Status == stateStopped || !isUnstarted(state) && !parseTime(state.FinishedAt).IsZero()
	if !sawEnd || state.ExitCode < 0 {
		return driver.Exit{Unknown: true}
	}
	exit := driver.Exit{Code: state.ExitCode, OOMKilled: (state.OOMKilled || rec.RanOutOfMemory) && state.ExitCode != 0}
	if signal := exit.Code - signalled; signal > 0 && signal == rec.LastSignal || signal == kill && exit.OOMKilled {
		exit.Signal = signal
	}
	return exit
}
