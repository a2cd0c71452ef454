// Package rawexec is the raw_exec driver. It runs a program straight on the
// host, as a child of the keeper, with resource limits but no isolation.
package rawexec

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/nomad/model/driverconfig"
)

// Config is the agent's plugin "raw_exec" block.
type Config struct {
	Enabled bool
	// DeniedEnvvars are withheld from every task; * matches any text.
	DeniedEnvvars []string
	// The IDs that no task may run with, written like "0,10-15".
	DeniedHostUIDs string
	DeniedHostGIDs string
}

// rawExec leaves everything after the start to the keeper, so a disabled
// driver can still watch and stop the tasks that it started earlier.
type rawExec struct {
	*keeper.Client
	enabled    bool
	deniedEnv  []string
	deniedUIDs idRanges
	deniedGIDs idRanges
}

// New returns the driver. The caller closes k.
func New(k *keeper.Client, config Config) (driver.Driver, error) {
	d := &rawExec{Client: k, enabled: config.Enabled, deniedEnv: config.DeniedEnvvars}
	var err error
	if d.deniedUIDs, err = parseIDRanges(config.DeniedHostUIDs); err != nil {
		return nil, fmt.Errorf("raw_exec: denied_host_uids: %w", err)
	}
	if d.deniedGIDs, err = parseIDRanges(config.DeniedHostGIDs); err != nil {
		return nil, fmt.Errorf("raw_exec: denied_host_gids: %w", err)
	}
	return d, nil
}

func (d *rawExec) Name() string { return driverconfig.RawExecName }

func (d *rawExec) Fingerprint(context.Context) driver.Fingerprint {
	if !d.enabled {
		return driver.Fingerprint{Description: "disabled"}
	}
	return driver.Fingerprint{
		Detected:    true,
		Healthy:     true,
		Description: "Healthy",
		Attributes:  map[string]string{"driver." + d.Name(): "1"},
	}
}

func (d *rawExec) Start(ctx context.Context, task *driver.Task) (driver.Status, error) {
	spec, specErr := d.spec(ctx, task)
	if specErr == nil {
		return d.Client.Start(ctx, spec)
	}
	// A repeated start stands, even if its command or user has gone since.
	status, err := d.Inspect(ctx, task.ID)
	if err != nil || status.State != driver.Absent {
		return status, err
	}
	return status, keeper.Invalid(specErr)
}

func (d *rawExec) spec(ctx context.Context, task *driver.Task) (keeper.Spec, error) {
	spec := keeper.Spec{ID: task.ID, WorkDir: task.Dir, Logs: task.Logs, Cores: task.Cores, CPUShares: task.CPU}
	if !d.enabled {
		return spec, errors.New("the raw_exec driver is disabled on this node")
	}
	if len(task.Mounts)+len(task.Devices) > 0 {
		return spec, errors.New("the raw_exec driver cannot mount volumes or devices, as its tasks share the host's file system")
	}
	if task.Network != nil {
		spec.Network = task.Network.Path
	}
	config, err := driverconfig.DecodeRawExec(task.Config)
	if err != nil {
		return spec, err
	}
	if spec.User, err = d.user(ctx, task.User); err != nil {
		return spec, err
	}
	if spec.Env, err = environment(task.Env, d.deniedEnv, config.DeniedEnvvars); err != nil {
		return spec, err
	}
	if spec.Path, err = findCommand(task.Dir, config.Command); err != nil {
		return spec, err
	}
	if config.WorkDir != "" {
		if info, err := os.Stat(config.WorkDir); err != nil || !info.IsDir() {
			return spec, fmt.Errorf("work_dir %q is not a directory", config.WorkDir)
		}
		spec.WorkDir = config.WorkDir
	}
	spec.Args = append([]string{spec.Path}, config.Args...)
	spec.OOMScoreAdj = config.OOMScoreAdj
	spec.MemoryLimit, spec.MemoryReserve = memoryLimits(task)
	return spec, nil
}

// memoryLimits returns bytes. A memory_max of -1 lifts the limit.
func memoryLimits(task *driver.Task) (limit, reserve int64) {
	const mb = 1 << 20
	if task.MemoryMaxMB == 0 {
		return task.MemoryMB * mb, 0
	}
	return max(task.MemoryMaxMB, 0) * mb, task.MemoryMB * mb
}
