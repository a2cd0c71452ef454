package agent

import (
	"slices"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/exec"
	"github.com/drover/drover/client/driver/java"
	"github.com/drover/drover/client/keeper"
)

var _ = addDrivers((*agent).execDrivers)

// execDrivers touch nothing until they are used, so a denied one costs nothing.
func (a *agent) execDrivers(tasks *keeper.Client, stateDir string) ([]driver.Driver, error) {
	hidden := slices.DeleteFunc([]string{a.config.DataDir, a.config.Client.AllocDir, stateDir}, func(dir string) bool { return dir == "" })
	settings := func(plugin config.ExecPlugin) exec.Config {
		return exec.Config{
			ChrootEnv: a.config.Exec.ChrootEnv, Hidden: hidden,
			NoPivotRoot: plugin.NoPivotRoot, AllowCaps: plugin.AllowCaps,
			DefaultPIDMode: plugin.DefaultPIDMode, DefaultIPCMode: plugin.DefaultIPCMode,
			DeniedHostUIDs: formatIDRanges(plugin.DeniedHostUIDs), DeniedHostGIDs: formatIDRanges(plugin.DeniedHostGIDs),
		}
	}
	execDriver, err := exec.New(tasks, settings(a.config.Exec.Exec))
	if err != nil {
		return nil, err
	}
	javaDriver, err := java.New(tasks, settings(a.config.Exec.Java))
	return []driver.Driver{execDriver, javaDriver}, err
}
