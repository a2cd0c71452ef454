package csi

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// mount makes one attempt to stage and publish. It repeats calls that succeeded
// before, which repairs a mount that died with its plugin.
func (m *Manager) mount(ctx context.Context, at *endpoint, key mountKey, mount *rpc.CSIMount) error {
	ctx, done, err := m.locks.lock(ctx, volumeKey{pluginID: mount.PluginID, externalID: mount.ExternalID})
	if err != nil {
		return err
	}
	defer done()
	if err := m.checkNoStaleMount(key, mount); err != nil {
		return err
	}
	record := m.planMount(at, key, mount)
	if err := m.saveRecord(record); err != nil {
		return err
	}
	node := spec.NewNodeClient(at.conn)
	if record.Staging != "" {
		if err := makeBelow(record.Dir, record.Staging); err != nil {
			return err
		}
		if _, err := node.NodeStageVolume(ctx, &spec.NodeStageVolumeRequest{
			VolumeId: mount.ExternalID, StagingTargetPath: at.path(record.Staging), VolumeCapability: capability(mount.Capability),
			PublishContext: mount.PublishContext, VolumeContext: mount.Context, Secrets: mount.Secrets,
		}); err != nil {
			return err
		}
	}
	// The target itself is the plugin's to make: it is a file for a block device.
	if err := makeBelow(record.Dir, path.Dir(record.Target)); err != nil {
		return err
	}
	if _, err := node.NodePublishVolume(ctx, &spec.NodePublishVolumeRequest{
		VolumeId: mount.ExternalID, StagingTargetPath: at.path(record.Staging), TargetPath: at.path(record.Target),
		VolumeCapability: capability(mount.Capability), Readonly: mount.ReadOnly,
		PublishContext: mount.PublishContext, VolumeContext: mount.Context, Secrets: mount.Secrets,
	}); err != nil {
		return err
	}
	if !listed(record.hostPath()) {
		return &callError{"NodePublishVolume", codes.InvalidArgument, fmt.Sprintf(
			"the plugin reported success, but nothing is at %s; a plugin that runs without mounts needs stage_publish_base_dir = %q", record.hostPath(), record.Dir)}
	}
	return nil
}

// unmount makes one attempt to unpublish and, for the volume's last use on this node, to
// unstage. It gets the record from plan once it holds the volume's lock.
func (m *Manager) unmount(ctx context.Context, at *endpoint, volume volumeKey, plan func() (mountRecord, bool)) error {
	ctx, done, err := m.locks.lock(ctx, volume)
	if err != nil {
		return err
	}
	defer done()
	record, found := plan()
	if !found {
		return nil
	}
	if m.keptForUpstream(record.mountKey) {
		return errors.New("it stays mounted for upstream, since the node is being rolled back")
	}
	if record.Dir != at.dir {
		// Through this plugin, the paths would lead to another place.
		return fmt.Errorf("the volume was mounted by a plugin of another type than %q", at.facts.Type)
	}
	// A volume that the storage no longer knows is as good as unmounted, unless the kernel disagrees.
	node := spec.NewNodeClient(at.conn)
	_, err = node.NodeUnpublishVolume(ctx, &spec.NodeUnpublishVolumeRequest{VolumeId: record.ExternalID, TargetPath: at.path(record.Target)})
	if err != nil && codeOf(err) != codes.NotFound {
		return err
	}
	if err := removeBelow(record.Dir, record.Target, 2); err != nil {
		return err
	}
	shared := slices.ContainsFunc(m.recordsOf(volume), func(other mountRecord) bool {
		return other.mountKey != record.mountKey && other.Staging == record.Staging
	})
	if record.Staging != "" && !shared {
		_, err = node.NodeUnstageVolume(ctx, &spec.NodeUnstageVolumeRequest{VolumeId: record.ExternalID, StagingTargetPath: at.path(record.Staging)})
		// A plugin that stages nothing may not have the call either.
		if err != nil && codeOf(err) != codes.NotFound && codeOf(err) != codes.Unimplemented {
			return err
		}
		if err := removeBelow(record.Dir, record.Staging, 1); err != nil {
			return err
		}
	}
	return m.dropRecord(record.mountKey)
}

// unmountRecorded does nothing if the record is gone by the time it holds the volume's lock.
func (m *Manager) unmountRecorded(ctx context.Context, at *endpoint, record mountRecord) error {
	return m.unmount(ctx, at, record.volume(), func() (mountRecord, bool) { return m.record(record.mountKey) })
}

// detachFromNode is the leader's request to finish an unmount that an allocation gave up on. It
// does not rely on a record, since the node's state may have been lost.
func (m *Manager) detachFromNode(ctx context.Context, r *rpc.CSINodeDetachRequest) (*rpc.CSIResult, error) {
	m.mu.Lock()
	c := m.consumers[r.AllocID]
	m.mu.Unlock()
	if c != nil && c.mayRun() {
		return nil, model.Conflict.Errorf("allocation %s may still be using volume %q", model.ShortID(r.AllocID), r.ID)
	}
	at, err := m.findForLeader(pluginQuery{pluginID: r.PluginID})
	if err != nil {
		return nil, err
	}
	return new(resultOf(m.unmount(ctx, at, volumeKey{pluginID: r.PluginID, externalID: r.ExternalID}, func() (mountRecord, bool) {
		return m.planMount(at, mountKey{r.AllocID, r.Name}, &rpc.CSIMount{CSIHandle: r.CSIHandle, Capability: r.Capability, ReadOnly: r.ReadOnly}), true
	}))), nil
}

func (m *Manager) expandOnNode(ctx context.Context, r *rpc.CSIExpandRequest) (*rpc.CSIExpandResponse, error) {
	volume := volumeKey{pluginID: r.PluginID, externalID: r.ExternalID}
	ctx, done, err := m.locks.lock(ctx, volume)
	if err != nil {
		return nil, err
	}
	defer done()
	response := new(rpc.CSIExpandResponse)
	for _, record := range m.recordsOf(volume) {
		at, err := m.findForLeader(pluginQuery{pluginID: r.PluginID})
		if err != nil {
			return nil, err
		}
		if !at.facts.Node.SupportsExpand {
			break
		}
		answer, err := spec.NewNodeClient(at.conn).NodeExpandVolume(ctx, &spec.NodeExpandVolumeRequest{
			VolumeId: r.ExternalID, VolumePath: at.path(record.Target), StagingTargetPath: at.path(record.Staging),
			CapacityRange: capacity(r.MinBytes, r.MaxBytes), VolumeCapability: capability(r.Capability), Secrets: r.Secrets,
		})
		if response.CSIResult, response.CapacityBytes = resultOf(err), answer.GetCapacityBytes(); err != nil {
			break
		}
	}
	return response, nil
}
