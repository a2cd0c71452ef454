package agent

import (
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/client/provide"
)

// A stage is a provider's place in the order of acquiring and preparing.
// Releasing and withdrawing go backwards.
type stage int

const (
	stageSecrets stage = iota
	stageNetwork
	stageHostVolumes
	stageCSIVolumes
	stageCSIPlugins
	stageIdentity
	stageVault
	stageConsul
	stageArtifacts
	stageTemplates
	stageServices
	stageCount
)

// Each subject wires itself in from a file of its own.
var (
	providerMakers [stageCount]func(*agent, *provide.Node) (*provide.Provider, error)
	driverMakers   []func(a *agent, tasks *keeper.Client, stateDir string) ([]driver.Driver, error)
)

func addProvider(at stage, build func(*agent, *provide.Node) (*provide.Provider, error)) struct{} {
	providerMakers[at] = build
	return struct{}{}
}

// addDrivers adds some drivers. One that the configuration denies must not be built.
func addDrivers(build func(a *agent, tasks *keeper.Client, stateDir string) ([]driver.Driver, error)) struct{} {
	driverMakers = append(driverMakers, build)
	return struct{}{}
}

func (a *agent) makeProviders(node *provide.Node) (all []*provide.Provider, err error) {
	for _, build := range providerMakers {
		if build == nil {
			continue
		}
		provider, err := build(a, node)
		if err != nil {
			return nil, err
		}
		all = append(all, provider)
	}
	return all, nil
}
