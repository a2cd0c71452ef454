package agent

import (
	"github.com/drover/drover/client/hostvolume"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/nomad/model"
)

var _ = addProvider(stageHostVolumes, func(a *agent, node *provide.Node) (*provide.Provider, error) {
	static := map[string]model.HostVolume{}
	for name, volume := range a.config.Volumes.Static {
		static[name] = model.HostVolume{Path: volume.Path, ReadOnly: volume.ReadOnly}
	}
	return hostvolume.Provider(node, hostvolume.Config{Static: static})
})
