package keeper

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/keeper/internal/fence"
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
