// Package exec is the exec driver. It runs a program of the host, as a child of
// the keeper, in namespaces and a root directory of its own.
package exec

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"strings"
	"sync/atomic"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/internal/program"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/jobspec/driverconfig"
)

// Config is the agent's plugin block for a driver, and its client.chroot_env.
type Config struct {
	// ChrootEnv gives, by the host's path, where tasks see it. Empty means the default.
	ChrootEnv map[string]string
	// Hidden are the agent's own files and directories, which no task sees. Withheld
	// are shown only as a volume with that very path.
	Hidden, Withheld []string

	NoPivotRoot, NoSeccomp, NoLandlock bool
	DefaultPIDMode, DefaultIPCMode     string
	// AllowCaps is nil for the default.
	AllowCaps []string
	// AllowDevices are patterns of the devices that work in a volume of /dev, or "all".
	AllowDevices []string
	// The IDs that no task may run with, written like "0,10-15".
	DeniedHostUIDs, DeniedHostGIDs string
}

// Decoder turns a task's config into a command. It may add to env.
type Decoder func(config map[string]any, env map[string]string) (driverconfig.Exec, error)

// Driver leaves everything after the start to the keeper.
type Driver struct {
	*keeper.Client
	name    string
	decode  Decoder
	config  Config
	users   program.Users
	allowed driverconfig.CapabilitySet
	// hidden starts as config.Hidden, and only grows.
	hidden atomic.Pointer[[]string]
}

// New returns the exec driver. The caller closes k.
func New(k *keeper.Client, config Config) (*Driver, error) {
	return NewVariant(k, config, driverconfig.ExecName, func(config map[string]any, _ map[string]string) (driverconfig.Exec, error) {
		return driverconfig.DecodeExec(config)
	})
}

// NewVariant returns a driver that differs from exec in its name and its tasks' config.
func NewVariant(k *keeper.Client, config Config, name string, decode Decoder) (*Driver, error) {
	d := &Driver{Client: k, name: name, decode: decode, config: config, allowed: driverconfig.DefaultCapabilitySet}
	d.hidden.Store(&config.Hidden)
	var err error
	if d.users, err = program.NewUsers(config.DeniedHostUIDs, config.DeniedHostGIDs); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if config.AllowCaps != nil {
		if d.allowed, err = driverconfig.ParseCapabilitySet(config.AllowCaps...); err != nil {
			return nil, fmt.Errorf("%s: allow_caps: %w", name, err)
		}
	}
	return d, nil
}

// Name implements driver.Driver.
func (d *Driver) Name() string { return d.name }

// Isolation implements driver.Isolator.
func (d *Driver) Isolation() driver.Isolation { return driver.InChroot }

// Fingerprint implements driver.Driver.
func (d *Driver) Fingerprint(context.Context) driver.Fingerprint {
	if err := checkHost(); err != nil {
		return driver.Fingerprint{Description: "Driver " + err.Error()}
	}
	return driver.Fingerprint{Detected: true, Healthy: true, Description: "Healthy", Attributes: map[string]string{"driver." + d.name: "1"}}
}

// Prepare implements driver.Preparer. A command that is not the task's own is found
// only inside its root, so the keeper is the first to open that.
func (d *Driver) Prepare(ctx context.Context, task *driver.Task, progress func(string)) error {
	probes := []program.Probe{d.users.Probe(userOf(task))}
	for _, mount := range task.Mounts {
		probes = append(probes, program.PathProbe(mount.HostPath))
	}
	probes = append(probes, program.Probe{What: "upstream's copy of the host's files to be removed", Touch: func(context.Context) {
		_ = removeChroot(task, d.config.System())
	}})
	if command, ok := task.Config["command"].(string); ok {
		probes = append(probes, program.CommandProbe(command, func() (*os.File, error) {
			own, _ := program.FindInTask(task.Dir, command)
			return os.OpenInRoot(task.Dir, path.Join(".", own))
		}))
	}
	return program.Prepare(ctx, progress, probes...)
}

func userOf(task *driver.Task) string { return cmp.Or(task.User, "nobody") }

// Start implements driver.Driver.
func (d *Driver) Start(ctx context.Context, task *driver.Task) (driver.Status, error) {
	hidden := d.hidden.Load()
	status, err := program.Start(ctx, d.Client, task, func(spec *keeper.Spec) error { return d.complete(ctx, task, spec) })
	if err == nil && d.hidden.Load() != hidden {
		// The configuration was reloaded meanwhile. That reload has reported what cannot be hidden in a running task.
		_ = d.hideFromRunning()
	}
	return status, err
}

func (d *Driver) complete(ctx context.Context, task *driver.Task, spec *keeper.Spec) error {
	if err := checkHost(); err != nil {
		return fmt.Errorf("the %s driver %w", d.name, err)
	}
	env := map[string]string{}
	maps.Copy(env, task.Env)
	config, err := d.decode(task.Config, env)
	if err != nil {
		return err
	}
	name := userOf(task)
	if spec.User, err = d.users.Find(ctx, name); err != nil {
		return err
	}
	if err := removeChroot(task, d.config.System()); err != nil {
		return fmt.Errorf("removing upstream's copy of the host's files: %w", err)
	}
	if err := giveFiles(task, spec.User); err != nil {
		return fmt.Errorf("giving the task its files: %w", err)
	}
	program.DescribeUser(ctx, env, name)
	if inherited := os.Getenv("TMPDIR"); inherited != "" && env["TMPDIR"] == inherited {
		env["TMPDIR"] = "/tmp"
	}
	if spec.Env, err = program.Environment(env); err != nil {
		return err
	}
	if spec.Jail, err = d.jail(task, spec.User, config.ExecIsolation); err != nil {
		return err
	}
	spec.Path, spec.WorkDir = config.Command, cmp.Or(config.WorkDir, "/")
	// Anything else is looked for once the task's root is there.
	if own, found := program.FindInTask(task.Dir, config.Command); found {
		spec.Path = path.Join("/", own)
	} else if strings.Contains(config.Command, "/") {
		spec.Path = path.Join("/", config.Command)
		if shared, ok := strings.CutPrefix(spec.Path, "/alloc/"); ok {
			program.Runnable(task.Dir, path.Join(task.SharedDir, shared))
		}
	}
	spec.Args = append([]string{spec.Path}, config.Args...)
	return nil
}
