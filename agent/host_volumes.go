package agent

import (
	"cmp"
	"path/filepath"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/hostvolume"
	"github.com/drover/drover/model"
)

var _ = addProvider(stageHostVolumes, func(a *agent, node *provide.Node) (*provide.Provider, error) {
	static := map[string]model.HostVolume{}
	for name, volume := range a.config.Volumes.Static {
		static[name] = model.HostVolume{Path: volume.Path, ReadOnly: volume.ReadOnly}
	}
	dir := cmp.Or(a.config.Volumes.Dir, filepath.Join(cmp.Or(a.config.DataDir, filepath.Dir(node.AllocDir)), "host_volumes"))
	return hostvolume.Provider(node, hostvolume.Config{Static: static, Dir: dir})
})
