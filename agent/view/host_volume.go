package view

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func hostVolumes(n *model.Node) map[string]*api.HostVolumeInfo {
	shown := map[string]*api.HostVolumeInfo{}
	for name, volume := range n.HostVolumes {
		shown[name] = &api.HostVolumeInfo{Path: volume.Path, ReadOnly: volume.ReadOnly, ID: volume.ID}
	}
	return shown
}

// HostVolume is a dynamic host volume, with the allocations that hold it.
type HostVolume struct {
	api.HostVolume
	Allocations []*AllocationStub `json:",omitempty"`
}

// NewHostVolume shows a volume, with the state that follows from its node's.
func NewHostVolume(v *state.View, volume *model.DynamicVolume) *HostVolume {
	shown := &HostVolume{HostVolume: *volume}
	shown.State = model.DynamicVolumeState(volume, v.Node(volume.NodeID))
	for _, alloc := range v.DynamicVolumeUsers(volume) {
		shown.Allocations = append(shown.Allocations, NewAllocationStub(alloc, StubFields{}))
	}
	return shown
}

// NewHostVolumeStub is a dynamic host volume in a list.
func NewHostVolumeStub(v *state.View, volume *model.DynamicVolume) *api.HostVolumeStub {
	return &api.HostVolumeStub{
		Namespace: volume.Namespace, ID: volume.ID, Name: volume.Name, PluginID: volume.PluginID,
		NodePool: volume.NodePool, NodeID: volume.NodeID, CapacityBytes: volume.CapacityBytes,
		State:       model.DynamicVolumeState(volume, v.Node(volume.NodeID)),
		CreateIndex: volume.CreateIndex, CreateTime: volume.CreateTime, ModifyIndex: volume.ModifyIndex, ModifyTime: volume.ModifyTime,
	}
}
