package view

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/model"
)

func hostVolumes(n *model.Node) map[string]*api.HostVolumeInfo {
	shown := map[string]*api.HostVolumeInfo{}
	for name, volume := range n.HostVolumes {
		shown[name] = &api.HostVolumeInfo{Path: volume.Path, ReadOnly: volume.ReadOnly, ID: volume.ID}
	}
	return shown
}
