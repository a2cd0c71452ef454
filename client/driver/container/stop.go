package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/process"
)

// Signal implements driver.Driver.
func (d *Driver) Signal(ctx context.Context, id driver.TaskID, name string) error {
	number := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG"))
	if number == 0 {
		return fmt.Errorf("%q is not a signal", name)
	}
	return d.signal(ctx, d.tasks.find(id), strconv.Itoa(int(number)))
}

// Stop implements driver.Stopper, by the stop signal of its image or else SIGTERM.
func (d *Driver) Stop(ctx context.Context, id driver.TaskID) error {
	t := d.tasks.find(id)
	if t == nil {
		return nil
	}
	name := cmp.Or(t.record().StopSignal, "SIGTERM")
	if number := unix.SignalNum("SIG" + strings.TrimPrefix(name, "SIG")); number != 0 {
		name = strconv.Itoa(int(number))
	}
	return d.signal(ctx, t, name)
}

// signal sends a signal, given by number or by a name that only the engine knows.
func (d *Driver) signal(ctx context.Context, t *task, signal string) error {
	err := d.signalViaEngine(ctx, t, signal)
	number, _ := strconv.Atoi(signal)
	if err != nil && number != 0 {
		if rec := t.record(); rec.PID != 0 && process.Signal(rec.PID, rec.Container, syscall.Signal(number)) == nil {
			d.config.Logger.Warn("signalled a container without its engine", "container", rec.Name, "error", err)
			return nil
		}
	}
	return err
}

func (d *Driver) signalViaEngine(ctx context.Context, t *task, signal string) error {
	if t == nil {
		return nil
	}
	rec := t.record()
	if !rec.Launched || rec.Final != nil {
		return nil
	}
	e, err := d.engineAt(rec.Socket)
	if err != nil {
		return err
	}
	if number, _ := strconv.Atoi(signal); number != rec.LastSignal {
		t.note(func(r *record) { r.LastSignal = number })
	}
	bounded, cancel := engine.WithDeadline(ctx, rec.Forced != nil)
	defer cancel()
	if _, err = e.ContainerKill(bounded, rec.Container, client.ContainerKillOptions{Signal: signal}); err == nil {
		return nil
	}
	// Engines differ in how they say that there is nothing to signal.
	found, other := e.Inspect(bounded, rec.Container)
	switch {
	case errdefs.IsNotFound(other), other == nil && (found.State.Pid == 0 || isUnstarted(found.State) || isOver(found.State.Status)):
		return nil
	case other == nil && found.State.Paused && signal == strconv.Itoa(int(syscall.SIGKILL)):
		// Under cgroup v1 nothing ends a frozen process.
		if _, err = e.ContainerUnpause(bounded, rec.Container, client.ContainerUnpauseOptions{}); err == nil {
			_, err = e.ContainerKill(bounded, rec.Container, client.ContainerKillOptions{Signal: signal})
		}
	}
	return e.Simplify(err)
}

// Kill implements driver.Driver. If the engine fails it, it ends the container's processes itself.
func (d *Driver) Kill(ctx context.Context, id driver.TaskID) error {
	return d.kill(ctx, d.tasks.find(id))
}

func (d *Driver) kill(ctx context.Context, t *task) error {
	const kill = int(syscall.SIGKILL)
	if t == nil {
		return nil
	}
	overdue := t.outlivesKill()
	err := d.signalViaEngine(ctx, t, strconv.Itoa(kill))
	rec := t.record()
	switch {
	case overdue && rec.PID == 0:
		return d.removeContainer(ctx, t)
	case overdue && err == nil && process.Any(rec.Container):
		err = errors.New("the engine has not ended the container")
	case err == nil || rec.PID == 0:
		return err
	}
	found, failure := process.KillAll(ctx, rec.Container)
	if failure != nil {
		return fmt.Errorf("%w, and its processes cannot be killed directly: %w", err, failure)
	}
	exit := driver.Exit{Unknown: true}
	if found {
		exit = driver.Exit{Code: 128 + kill, Signal: kill}
		d.config.Logger.Warn("killed a container without its engine", "container", rec.Name, "error", err)
	}
	t.note(func(r *record) { r.Forced = cmp.Or(r.Forced, &exit) })
	return nil
}

// outlivesKill notes a try at killing the container, and reports whether an earlier one should have ended it by now.
func (t *task) outlivesKill() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.rec.Launched || t.rec.Final != nil {
		return false
	}
	t.killedAt = cmp.Or(t.killedAt, time.Now())
	return time.Since(t.killedAt) >= exitNoticeTimeout
}

// Destroy implements driver.Driver.
func (d *Driver) Destroy(ctx context.Context, id driver.TaskID) error {
	t := d.tasks.find(id)
	if t == nil {
		return nil
	}
	if err := t.changing.lock(ctx); err != nil {
		return err
	}
	defer t.changing.unlock()
	if err := d.kill(ctx, t); err != nil {
		return err
	}
	if rec := t.record(); rec.PID != 0 {
		if killed, err := process.EndStuckMonitor(ctx, rec.PID, rec.Container); err != nil {
			return fmt.Errorf("killing the container's monitor, which hangs: %w", err)
		} else if killed {
			d.config.Logger.Warn("killed the monitor of an ended container, as it hung", "container", rec.Name)
		}
	}
	t.stopCollecting()
	if err := t.endRelay(ctx, d.config.Relay); err != nil {
		return err
	}
	if err := d.removeContainer(ctx, t); err != nil {
		rec := t.record()
		if !holdsNothing(rec) && !d.isInert(ctx, rec, err) {
			return err
		}
		d.config.Logger.Warn("an ended container stays until dangling ones are removed", "container", rec.Name, "error", err)
	}
	defer d.wake.Notify() // its image may now be unused
	return d.tasks.forget(t)
}

func (d *Driver) removeContainer(ctx context.Context, t *task) error {
	rec := t.record()
	if rec.Name == "" {
		return nil
	}
	e, err := d.engineAt(rec.Socket)
	if err != nil {
		return err
	}
	bounded, cancel := engine.WithDeadline(ctx, rec.Forced != nil)
	defer cancel()
	// Looking up by name also finds a container whose creation was interrupted.
	found, err := e.Inspect(bounded, cmp.Or(rec.Container, rec.Name))
	switch {
	case errdefs.IsNotFound(err):
		process.RemoveCgroups(ctx, rec.Container)
		return nil
	case err == nil && d.tasks.labelsOf(found.ID, found.Config.Labels)[markLabel] != d.tasks.ownMark():
		return nil
	case err != nil:
		return e.Simplify(err)
	case d.plugin.RemoveContainers || rec.StartedAt.IsZero() || rec.Task == "":
	case isOver(found.State.Status):
		return nil
	case rec.Final == nil && !t.outlivesKill():
		return errors.New("the container still runs")
	}
	// gc.container keeps only what has ended.
	if err := e.Remove(bounded, found.ID); err != nil {
		return e.Simplify(err)
	}
	process.RemoveCgroups(ctx, found.ID)
	return nil
}

// isInert reports whether the engine says of a container, which it has failed to remove, that it holds nothing.
func (d *Driver) isInert(ctx context.Context, rec record, failure error) bool {
	e, err := d.engineAt(rec.Socket)
	if err != nil {
		return false
	}
	found, err := e.Inspect(ctx, rec.Container)
	if err != nil || isLive(found.State) || process.Any(rec.Container) {
		return errdefs.IsNotFound(err)
	}
	// An engine that is slow to remove a new container may yet be starting it.
	if isUnstarted(found.State) && found.State.Status != container.StateRemoving && errors.Is(failure, context.DeadlineExceeded) {
		return false
	}
	return found.State.Pid == 0 || isUnstarted(found.State) && !rec.PublishesPorts
}

// holdsNothing reports whether a container is known to have neither a process
// nor a port, so that its allocation need not wait for its removal.
func holdsNothing(rec record) bool {
	return !rec.Launched || rec.Final != nil && rec.Forced == nil ||
		rec.PID != 0 && !rec.PublishesPorts && !process.Any(rec.Container)
}
