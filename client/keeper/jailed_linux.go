package keeper

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper/internal/fence"
)

const (
	// launcherMemory is the least memory limit until the launcher has called
	// exec, since the launcher may need more than the task.
	launcherMemory = 48 << 20
	launchTimeout  = 12 * time.Second
)

// spawnJailed starts a launcher in new namespaces, and waits for it to become the task.
func (t *task) spawnJailed(spec Spec, limits fence.Limits, stdio []uintptr) (proc.ID, <-chan driver.Exit, error) {
	launcher, theirs, err := newSocketPair()
	if err != nil {
		return proc.ID{}, nil, err
	}
	defer launcher.Close()

	first := spec
	first.Path, first.Args, first.Env, first.WorkDir, first.User = selfExe, launcherArgs(), nil, "/", nil
	id, exited, err := t.server.spawner.spawn(first, t.Fence, append(stdio[:3:3], theirs.Fd()))
	theirs.Close()
	if err != nil {
		return id, nil, err
	}

	late := fmt.Errorf("the task's root was not ready after %s; one of its mounts may hang", launchTimeout)
	ctx, cancel := context.WithTimeoutCause(context.Background(), launchTimeout, late)
	defer cancel()
	err = launchRequest{Spec: spec}.send(ctx, launcher)
	if err == nil && limits != withRoomForLauncher(limits) {
		err = t.Fence.Limit(limits)
	}
	if err != nil {
		err = errors.Join(err, id.Signal(unix.SIGKILL))
	}
	return id, exited, err
}

func withRoomForLauncher(limits fence.Limits) fence.Limits {
	if limits.Memory > 0 {
		limits.Memory = max(limits.Memory, launcherMemory)
	}
	return limits
}
