package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper/internal/fence"
	"github.com/drover/drover/client/keeper/jail"
)

// launcherMemory is the least memory limit until the launcher has called
// exec, since the launcher may need more than the task.
const launcherMemory = 48 << 20

// spawnJailed starts a launcher in new namespaces, and waits for it to become the task.
func (t *task) spawnJailed(ctx context.Context, spec Spec, limits fence.Limits, stdio []uintptr) (<-chan driver.Exit, error) {
	launcher, theirs, err := newSocketPair()
	if err != nil {
		return nil, err
	}
	defer launcher.Close()

	first := spec
	first.Path, first.Args, first.Env, first.WorkDir, first.User = selfExe, launcherArgs(), nil, "/", nil
	exited, err := t.spawn(ctx, first, append(stdio[:3:3], theirs.Fd()))
	theirs.Close()
	if err != nil {
		return nil, err
	}
	err = launchRequest{Spec: spec}.send(ctx, launcher)
	if errors.Is(err, errSlowLaunch) {
		err = fmt.Errorf("building the task's root and starting %q: %w", spec.Path, err)
	} else if err == nil && limits != withRoomForLauncher(limits) {
		err = t.Fence.Limit(limits)
	}
	return exited, err
}

func withRoomForLauncher(limits fence.Limits) fence.Limits {
	if limits.Memory > 0 {
		limits.Memory = max(limits.Memory, launcherMemory)
	}
	return limits
}

// Hide covers the hidden paths of j in the running tasks that are in a jail.
func (c *Client) Hide(j *jail.Jail) error {
	records, err := loadRecords(filepath.Join(c.dir, tasksDir))
	for _, rec := range records {
		err = errors.Join(err, hide(rec, *j))
	}
	return err
}

// HideFrom is Hide for one task, which runs on whatever cannot be hidden.
func (c *Client) HideFrom(id driver.TaskID, j *jail.Jail) {
	data, err := os.ReadFile(filepath.Join(c.dir, tasksDir, taskName(id)+recordSuffix))
	if err = errors.Join(err, hide(parseRecord(data), *j)); err != nil {
		c.logger.Warn("a task can read secrets of the host or the agent until it restarts", "error", err)
	}
}

func hide(rec record, j jail.Jail) error {
	if boot, _ := proc.BootID(); rec.BootID != boot || rec.Setting == nil || rec.Setting.Jail == nil || !rec.Process.Alive() {
		return nil
	}
	// A launcher still has the host's root. Its start is followed by another call.
	if fileID(fmt.Sprintf("/proc/%d/root", rec.Process.PID)) == fileID("/") {
		return nil
	}
	// A record of an earlier release has none of these.
	if started := rec.Setting.Jail; started.Root != "" {
		j.Root, j.System, j.Copied = started.Root, started.System, started.Copied
	}
	if err := j.HideFrom(rec.Process.PID, rec.Process.Alive); err != nil && rec.Process.Alive() {
		return fmt.Errorf("task %s: %w", rec.ID, err)
	}
	return nil
}
