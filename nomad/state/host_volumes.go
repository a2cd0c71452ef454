package state

import (
	"iter"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

var dynamicVolumes = &table.Table[model.DynamicVolume]{
	Name:     "host_volumes",
	Key:      func(v *model.DynamicVolume) string { return key(v.ID) },
	Modified: func(v *model.DynamicVolume) uint64 { return v.ModifyIndex },
	Indexes: map[string]func(*model.DynamicVolume) []string{
		byNode: func(v *model.DynamicVolume) []string { return []string{key(v.NodeID, v.Name)} },
	},
}

// DynamicVolume returns one host volume.
func (v *View) DynamicVolume(id string) *model.DynamicVolume {
	return dynamicVolumes.Get(v.txn, key(id))
}

// DynamicVolumesByPrefix yields the host volumes of all namespaces whose ID has the prefix.
func (v *View) DynamicVolumesByPrefix(prefix string) iter.Seq[*model.DynamicVolume] {
	return dynamicVolumes.Scan(v.txn, primary, prefix)
}

// HostVolumeNameTaken reports whether a node has, or is about to get, another volume of this one's name.
func (v *View) HostVolumeNameTaken(node *model.Node, volume *model.DynamicVolume) bool {
	for other := range dynamicVolumes.Scan(v.txn, byNode, key(node.ID, volume.Name)) {
		return other.ID != volume.ID
	}
	_, offered := node.HostVolumes[volume.Name]
	return offered && node.HostVolumes[volume.Name].ID == ""
}

// DynamicVolumeUsers lists the allocations that hold a host volume.
func (v *View) DynamicVolumeUsers(volume *model.DynamicVolume) (users []*model.Allocation) {
	for _, alloc := range v.AllocsByNode(volume.NodeID) {
		if !alloc.Released() && alloc.Namespace == volume.Namespace && alloc.HostVolumeRequest(volume.Name) != nil {
			users = append(users, alloc)
		}
	}
	return users
}

func putDynamicVolume(w *write, cmd *model.PutDynamicVolume) error {
	volume, stored, node := edit(cmd.Volume), w.DynamicVolume(cmd.Volume.ID), w.Node(cmd.Volume.NodeID)
	switch {
	case w.Namespace(volume.Namespace) == nil:
		return model.Invalid.Errorf("volume %q is in nonexistent namespace %q", volume.Name, volume.Namespace)
	case node == nil:
		return errNodeNotFound
	case w.HostVolumeNameTaken(node, volume):
		return model.Conflict.Errorf("node %s already has a host volume named %q", model.ShortID(node.ID), volume.Name)
	case stored == nil && volume.ModifyIndex == 0:
		volume.CreateIndex, volume.CreateTime = w.index, w.now.UnixNano()
	case stored == nil || stored.ModifyIndex != volume.ModifyIndex:
		return model.Stale.Errorf("volume %q was changed meanwhile; try again", volume.Name)
	default:
		volume.CreateIndex, volume.CreateTime = stored.CreateIndex, stored.CreateTime
	}
	volume.ModifyIndex, volume.ModifyTime = w.index, w.now.UnixNano()
	dynamicVolumes.Put(w.txn, volume)
	return nil
}

func deleteDynamicVolume(w *write, cmd *model.DeleteDynamicVolume) error {
	if volume := w.DynamicVolume(cmd.ID); volume != nil {
		dynamicVolumes.Delete(w.txn, volume)
	}
	return nil
}

func checkNoHostVolumes(v *View, namespace string) error {
	for volume := range v.DynamicVolumesByPrefix("") {
		if volume.Namespace == namespace {
			return model.Conflict.Errorf("namespace %q still has the host volume %s (%s)", namespace, volume.ID, volume.Name)
		}
	}
	return nil
}
