// Package program holds what the drivers that run programs under the keeper share.
package program

import (
	"context"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/keeper"
)

// Start starts a task, whose spec complete fills in. Any error of that is the job's fault.
func Start(ctx context.Context, k *keeper.Client, task *driver.Task, complete func(*keeper.Spec) error) (driver.Status, error) {
	spec := keeper.Spec{ID: task.ID, Logs: task.Logs, Cores: task.Cores, CPUShares: task.CPU}
	spec.MemoryLimit, spec.MemoryReserve = memoryLimits(task)
	if task.Network != nil {
		spec.Network = task.Network.Path
	}
	specErr := complete(&spec)
	if specErr == nil {
		return k.Start(ctx, spec)
	}
	// A repeated start stands, even if its command or user has gone since.
	status, err := k.Inspect(ctx, task.ID)
	if err != nil || status.State != driver.Absent {
		return status, err
	}
	return status, keeper.Invalid(specErr)
}

// memoryLimits returns bytes. A memory_max of -1 lifts the limit.
func memoryLimits(task *driver.Task) (limit, reserve int64) {
	const mb = 1 << 20
	if task.MemoryMaxMB == 0 {
		return task.MemoryMB * mb, 0
	}
	return max(task.MemoryMaxMB, 0) * mb, task.MemoryMB * mb
}
