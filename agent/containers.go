package agent

import (
	"path/filepath"
	"runtime"
	"sync"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/jobspec/driverconfig"
	"github.com/drover/drover/model"
)

var _ = addDrivers((*agent).containerDrivers)

func (a *agent) containerDrivers(_ *keeper.Client, stateDir string) (drivers []driver.Driver, err error) {
	// A restored task can start before the agent has its client, which knows this too.
	coreMHz := sync.OnceValues(func() (int64, error) {
		machine, err := fingerprint.Measure(fingerprint.Options{
			AllocDir: stateDir, Interface: a.config.Client.NetworkInterface, Total: model.Capacity{CPU: int64(a.config.Client.CPUTotalCompute)},
		})
		if err != nil {
			return 0, err
		}
		return machine.Total.CPU / int64(runtime.NumCPU()), nil
	})
	// An engine takes no relative path.
	if stateDir, err = filepath.Abs(stateDir); err != nil {
		return nil, err
	}
	settings := func(name string, block plugin.Config) container.Config {
		return container.Config{Plugin: block, Dir: filepath.Join(stateDir, name), Logger: a.logger.Named(name), CoreMHz: coreMHz}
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
