// Package program holds what the drivers that run programs under the keeper share.
package program

import (
	"context"
	"fmt"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/blocking"
	"github.com/drover/drover/client/keeper"
)

// Start starts a task, whose spec complete fills in. Any error of that is the job's fault.
func Start(ctx context.Context, k *keeper.Client, task *driver.Task, complete func(*keeper.Spec) error) (driver.Status, error) {
	spec, specErr := blocking.Call(ctx, func() (spec keeper.Spec, err error) {
		spec = specOf(task)
		err = complete(&spec)
		return spec, err
	})
	if specErr == nil {
		return k.Start(ctx, spec)
	} else if ctx.Err() != nil {
		return driver.Status{}, fmt.Errorf("looking for the task's user and files: %w", ctx.Err())
	}
	// A repeated start stands, even if its command or user has gone since.
	status, err := k.Inspect(ctx, task.ID)
	if err != nil || status.State != driver.Absent {
		return status, err
	}
	return status, keeper.Invalid(specErr)
}

func specOf(task *driver.Task) keeper.Spec {
	spec := keeper.Spec{ID: task.ID, Logs: task.Logs, Cores: task.Cores, CPUShares: task.CPU}
	spec.MemoryLimit, spec.MemoryReserve = memoryLimits(task)
	if task.Network != nil {
		spec.Network = task.Network.Path
	}
	return spec
}

// memoryLimits returns bytes. A memory_max of -1 lifts the limit.
func memoryLimits(task *driver.Task) (limit, reserve int64) {
	const mb = 1 << 20
	if task.MemoryMaxMB == 0 {
		return task.MemoryMB * mb, 0
	}
	return max(task.MemoryMaxMB, 0) * mb, task.MemoryMB * mb
}
