package csi

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/internal/proc"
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
				Inherited: !alloc.Ended(),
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

// keptForUpstream reports whether a mount must outlast its allocation, and so must its claim. After a rollback
// upstream would mount it again with no attach and no publish context, which many plugins refuse.
func (m *Manager) keptForUpstream(key mountKey) bool {
	record, found := m.record(key)
	if !found || !record.Inherited || m.node.RollingBack == nil || !m.node.RollingBack() {
		return false
	}
	// A FUSE mount would die with its plugin, and upstream fails on a dead one.
	mounts, _ := proc.Mounts()
	return slices.ContainsFunc(mounts, func(mount proc.Mount) bool {
		return strings.HasSuffix(mount.Point, "/"+record.Target) && !strings.HasPrefix(mount.Type, "fuse")
	})
}

// reinstateTargets leaves empty mount points, as a reboot would. Upstream fails an allocation whose mount point is gone.
func (m *Manager) reinstateTargets(from *handover.Alloc) error {
	for _, mount := range from.CSIMounts {
		dir := m.dir.pluginDir(mount.PluginType, mount.PluginID)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := makeTarget(dir, mount); err != nil {
			return err
		}
	}
	return nil
}

func makeTarget(pluginDir string, mount handover.CSIMount) error {
	if !strings.Contains(filepath.Base(mount.Target), string(api.CSIVolumeAttachmentModeBlockDevice)) {
		return makeBelow(pluginDir, mount.Target)
	}
	if err := makeBelow(pluginDir, filepath.Dir(mount.Target)); err != nil || listed(filepath.Join(pluginDir, mount.Target)) {
		return err
	}
	root, err := os.OpenRoot(pluginDir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.WriteFile(mount.Target, nil, 0o600)
}
