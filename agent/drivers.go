package agent

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/driver/exec"
	"github.com/drover/drover/client/driver/java"
	"github.com/drover/drover/client/driver/rawexec"
	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/jobspec/driverconfig"
	"github.com/drover/drover/model"
)

// keeperDir is in the client's state directory.
const keeperDir = "keeper"

// startDrivers builds the drivers that the configuration allows. A builder must
// skip a denied driver if building it has any effect.
func (a *agent) startDrivers(stateDir string) ([]driver.Driver, error) {
	tasks, err := keeper.Open(keeper.Config{Dir: filepath.Join(stateDir, keeperDir), Logger: a.logger.Named("keeper")})
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, tasks.Close)

	var drivers []driver.Driver
	for _, build := range []func(a *agent, tasks *keeper.Client, stateDir string) ([]driver.Driver, error){
		rawExecDrivers,
		containerDrivers,
		execDrivers,
	} {
		more, err := build(a, tasks, stateDir)
		if err != nil {
			return nil, err
		}
		drivers = append(drivers, more...)
	}
	return slices.DeleteFunc(drivers, func(d driver.Driver) bool { return !a.allowsDriver(d.Name()) }), nil
}

func (a *agent) allowsDriver(name string) bool {
	allow, deny := a.config.Client.DriverAllowlist, a.config.Client.DriverDenylist
	return (len(allow) == 0 || slices.Contains(allow, name)) && !slices.Contains(deny, name)
}

func rawExecDrivers(a *agent, tasks *keeper.Client, _ string) ([]driver.Driver, error) {
	c := a.config.RawExec
	rawExec, err := rawexec.New(tasks, rawexec.Config{
		Enabled:        c.Enabled,
		DeniedEnvvars:  c.DeniedEnvvars,
		DeniedHostUIDs: formatIDRanges(c.DeniedHostUIDs),
		DeniedHostGIDs: formatIDRanges(c.DeniedHostGIDs),
	})
	return []driver.Driver{rawExec}, err
}

func containerDrivers(a *agent, tasks *keeper.Client, stateDir string) (drivers []driver.Driver, err error) {
	// The client measures this too, but a restored task can start before the agent has its client.
	coreMHz := sync.OnceValues(func() (int64, error) {
		machine, err := fingerprint.Measure(fingerprint.Options{
			AllocDir: stateDir, Interface: a.config.Client.NetworkInterface, Total: model.Capacity{CPU: int64(a.config.Client.CPUTotalCompute)},
		})
		if err != nil {
			return 0, err
		}
		return machine.Total.CPU / int64(runtime.NumCPU()), nil
	})
	// Container engines need absolute paths.
	if stateDir, err = filepath.Abs(stateDir); err != nil {
		return nil, err
	}
	settings := func(name string, block plugin.Config) container.Config {
		return container.Config{Plugin: block, Dir: filepath.Join(stateDir, name), Logger: a.logger.Named(name), CoreMHz: coreMHz, Relay: tasks}
	}
	if a.allowsDriver(driverconfig.DockerName) {
		docker, err := container.NewDocker(settings(driverconfig.DockerName, a.config.Containers.Docker))
		if err != nil {
			return nil, err
		}
		a.onClose(docker.Close)
		drivers = append(drivers, docker)
	}
	if a.allowsDriver(driverconfig.PodmanName) {
		podman, err := container.NewPodman(settings(driverconfig.PodmanName, a.config.Containers.Podman))
		if err != nil {
			return nil, err
		}
		a.onClose(podman.Close)
		drivers = append(drivers, podman)
	}
	return drivers, nil
}

// execDrivers touch only the tasks that they have started, so a denied one costs nothing.
func execDrivers(a *agent, tasks *keeper.Client, stateDir string) ([]driver.Driver, error) {
	var withheld []string
	if dir := a.config.Client.AllocDir; dir != "" {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		withheld = append(withheld, absolute)
	}
	settings := func(plugin config.ExecPlugin) exec.Config {
		return exec.Config{
			ChrootEnv: a.config.Exec.ChrootEnv, Hidden: a.config.SecretPaths(stateDir), Withheld: withheld,
			NoPivotRoot: plugin.NoPivotRoot, NoSeccomp: plugin.NoSeccomp, NoLandlock: plugin.NoLandlock,
			AllowCaps: plugin.AllowCaps, AllowDevices: plugin.AllowDevices,
			DefaultPIDMode: plugin.DefaultPIDMode, DefaultIPCMode: plugin.DefaultIPCMode,
			DeniedHostUIDs: formatIDRanges(plugin.DeniedHostUIDs), DeniedHostGIDs: formatIDRanges(plugin.DeniedHostGIDs),
		}
	}
	execDriver, err := exec.New(tasks, settings(a.config.Exec.Exec))
	if err != nil {
		return nil, err
	}
	javaDriver, err := java.New(tasks, settings(a.config.Exec.Java))
	if err != nil {
		return nil, err
	}
	// Tasks that run were started under another configuration, or by an earlier release.
	a.hiders = append(a.hiders, execDriver.Hide, javaDriver.Hide)
	a.hideSecrets(a.config)
	return []driver.Driver{execDriver, javaDriver}, nil
}

// hideSecrets keeps what a configuration names from exec and java tasks, also from those that run.
func (a *agent) hideSecrets(c *config.Config) {
	for _, hide := range a.hiders {
		if err := hide(c.SecretPaths("")); err != nil {
			a.logger.Error("a running task may see the agent's files until it restarts", "error", err)
		}
	}
}

func formatIDRanges(ranges []config.IDRange) string {
	var parts []string
	for _, r := range ranges {
		parts = append(parts, fmt.Sprintf("%d-%d", r.First, r.Last))
	}
	return strings.Join(parts, ",")
}
