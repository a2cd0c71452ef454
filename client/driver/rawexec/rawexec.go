// Package rawexec is the raw_exec driver. It runs a program straight on the
// host, as a child of the keeper, with resource limits but no isolation.
package rawexec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/internal/program"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/jobspec/driverconfig"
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
	enabled   bool
	deniedEnv []string
	users     program.Users
}

// New returns the driver. The caller closes k.
func New(k *keeper.Client, config Config) (driver.Driver, error) {
	users, err := program.NewUsers(config.DeniedHostUIDs, config.DeniedHostGIDs)
	if err != nil {
		return nil, fmt.Errorf("raw_exec: %w", err)
	}
	return &rawExec{Client: k, enabled: config.Enabled, deniedEnv: config.DeniedEnvvars, users: users}, nil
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

// Prepare implements driver.Preparer.
func (d *rawExec) Prepare(ctx context.Context, task *driver.Task, progress func(string)) error {
	config, err := driverconfig.DecodeRawExec(task.Config)
	if err != nil || !d.enabled {
		return nil //nolint:nilerr // Start refuses the task.
	}
	command := program.CommandProbe(config.Command, func() (*os.File, error) {
		path, err := findCommand(task.Dir, config.Command)
		if err != nil {
			return nil, err
		}
		return os.Open(path)
	})
	return program.Prepare(ctx, progress, d.users.Probe(task.User), program.PathProbe(config.WorkDir), command)
}

func (d *rawExec) Start(ctx context.Context, task *driver.Task) (driver.Status, error) {
	return program.Start(ctx, d.Client, task, func(spec *keeper.Spec) error { return d.complete(ctx, task, spec) })
}

// Adopt implements driver.Adopter.
func (d *rawExec) Adopt(ctx context.Context, task *driver.Task, start *handover.Start) (driver.Status, error) {
	return program.Adopt(ctx, d.Client, task, start, func(spec *keeper.Spec) {
		// A config that would be refused at a start is no reason to abandon a task.
		config, _ := driverconfig.DecodeRawExec(task.Config)
		spec.User, spec.WorkDir, spec.OOMScoreAdj = d.users.OfRunning(ctx, task.User), cmp.Or(config.WorkDir, task.Dir), config.OOMScoreAdj
	})
}

func (d *rawExec) complete(ctx context.Context, task *driver.Task, spec *keeper.Spec) error {
	if !d.enabled {
		return errors.New("the raw_exec driver is disabled on this node")
	}
	if len(task.Mounts)+len(task.Devices) > 0 {
		return errors.New("the raw_exec driver cannot mount volumes or devices, as its tasks share the host's file system")
	}
	config, err := driverconfig.DecodeRawExec(task.Config)
	if err != nil {
		return err
	}
	if spec.User, err = d.users.Find(ctx, task.User); err != nil {
		return err
	}
	env := map[string]string{}
	if maps.Copy(env, task.Env); task.User != "" {
		program.DescribeUser(ctx, env, task.User)
	}
	if spec.Env, err = program.Environment(env, d.deniedEnv, config.DeniedEnvvars); err != nil {
		return err
	}
	if spec.Path, err = findCommand(task.Dir, config.Command); err != nil {
		return err
	}
	spec.WorkDir = task.Dir
	if config.WorkDir != "" {
		if info, err := os.Stat(config.WorkDir); err != nil || !info.IsDir() {
			return fmt.Errorf("work_dir %q is not a directory", config.WorkDir)
		}
		spec.WorkDir = config.WorkDir
	}
	spec.Args = append([]string{spec.Path}, config.Args...)
	spec.OOMScoreAdj = config.OOMScoreAdj
	return nil
}

// findCommand looks where upstream does: in the task's directory, and then on
// the host, by the agent's PATH rather than the task's.
func findCommand(taskDir, command string) (string, error) {
	if own, found := program.FindInTask(taskDir, command); found {
		return filepath.Join(taskDir, own), nil
	}
	if filepath.IsAbs(command) && program.Runnable(taskDir, command) {
		return command, nil
	}
	if !strings.Contains(command, "/") {
		if path, err := exec.LookPath(command); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("binary %q could not be found", command)
}
