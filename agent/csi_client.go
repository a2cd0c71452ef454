package agent

import (
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/csi"
)

var _ = addProvider(stageCSIVolumes, func(a *agent, node *provide.Node) (_ *provide.Provider, err error) {
	a.csi, err = csi.New(node, csi.Config{UnmountGrace: a.config.CSI.UnmountGrace, MaxKillTimeout: a.config.Client.MaxKillTimeout})
	if err != nil {
		return nil, err
	}
	if a.config.Client.StateDir == "" {
		// A dev agent's directory is removed when it ends.
		a.undo = append(a.undo, a.csi.AbandonMounts)
	}
	return a.csi.Volumes(), nil
})

var _ = addProvider(stageCSIPlugins, func(a *agent, _ *provide.Node) (*provide.Provider, error) {
	return a.csi.Plugins(), nil
})
