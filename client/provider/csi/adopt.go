package csi

import (
	"path/filepath"
	"slices"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/provide"
)

// adoptMounts records what upstream has mounted, and calls no plugin. It is for the whole
// node at once, so that no allocation unstages a volume before its other users are known.
func (m *Manager) adoptMounts(node *handover.Node) error {
	for _, alloc := range node.Allocs {
		for _, mount := range alloc.CSIMounts {
			record := mountRecord{
				mountKey: mountKey{alloc.Assigned.ID, mount.Name}, Namespace: mount.Namespace, VolumeID: mount.VolumeID, PluginID: mount.PluginID,
				ExternalID: mount.ExternalID, Dir: m.dir.pluginDir(mount.PluginType, mount.PluginID), Target: mount.Target, LeftOver: alloc.Ended(),
			}
			// Upstream keeps its record after the unmount.
			if record.LeftOver && !listed(record.hostPath()) {
				continue
			}
			if i := slices.IndexFunc(mount.Stagings, func(path string) bool { return listed(filepath.Join(record.Dir, path)) }); i >= 0 {
				record.Staging = mount.Stagings[i]
			}
			if err := m.saveRecord(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// adoptPlugins spares a plugin that runs the restart for a late first answer, since it may be serving mounts.
// Its socket and its directory are where upstream has them.
func adoptPlugins(alloc provide.Alloc, from *handover.Alloc) error {
	view := alloc.Look()
	for _, task := range view.Alloc.TaskGroup().Tasks {
		if had := from.Tasks[task.Name]; task.CSIPluginConfig != nil && had != nil && had.Start != nil {
			if err := alloc.Save(answeredKey(task.Name), view.Tasks[task.Name].Attempt); err != nil {
				return err
			}
		}
	}
	return nil
}
