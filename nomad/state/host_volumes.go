package state

import (
	"iter"

	"github.com/drover/drover/model"
)

var dynamicVolumes = addTable(&table[model.DynamicVolume]{
	name:     "host_volumes",
	key:      func(v *model.DynamicVolume) string { return key(v.ID) },
	modified: func(v *model.DynamicVolume) uint64 { return v.ModifyIndex },
	indexes: map[string]func(*model.DynamicVolume) []string{
		byNode: func(v *model.DynamicVolume) []string { return []string{key(v.NodeID, v.Name)} },
	},
})

var (
	_ = applies((*write).putDynamicVolume)
	_ = applies((*write).deleteDynamicVolume)
	_ = guardsNamespaces(func(v *View, namespace string) error {
		for volume := range v.DynamicVolumesByPrefix("") {
			if volume.Namespace == namespace {
				return model.Conflict.Errorf("namespace %q still has the host volume %s (%s)", namespace, volume.ID, volume.Name)
			}
		}
		return nil
	})
)

// DynamicVolume returns one host volume.
func (v *View) DynamicVolume(id string) *model.DynamicVolume { return dynamicVolumes.get(v, key(id)) }

// DynamicVolumesByPrefix yields the host volumes of all namespaces whose ID has the prefix.
func (v *View) DynamicVolumesByPrefix(prefix string) iter.Seq[*model.DynamicVolume] {
	return dynamicVolumes.scan(v, primary, prefix)
}

// HostVolumeNameTaken reports whether a node has, or is about to get, another volume of this one's name.
func (v *View) HostVolumeNameTaken(node *model.Node, volume *model.DynamicVolume) bool {
	for other := range dynamicVolumes.scan(v, byNode, key(node.ID, volume.Name)) {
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

func (w *write) putDynamicVolume(cmd *model.PutDynamicVolume) error {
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
	dynamicVolumes.put(w, volume)
	return nil
}

func (w *write) deleteDynamicVolume(cmd *model.DeleteDynamicVolume) error {
	if volume := w.DynamicVolume(cmd.ID); volume != nil {
		dynamicVolumes.delete(w, volume)
	}
	return nil
}
