package volumes

import (
	"context"
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

func takesSnapshots(c *api.CSIControllerInfo) bool { return c.SupportsCreateDeleteSnapshot }

// CreateCSISnapshot takes a snapshot of a volume. Only the plugin keeps a record of it.
func (s *Service) CreateCSISnapshot(ctx context.Context, namespace string, spec *api.CSISnapshot) (*api.CSISnapshot, error) {
	key := model.VolumeKey{Namespace: namespace, ID: spec.SourceVolumeID}
	unlock, err := s.lockVolume(ctx, key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	view := s.core.View()
	volume, err := s.openVolume(view, key)
	switch {
	case err != nil:
		return nil, err
	case spec.Name == "":
		return nil, model.Invalid.Errorf("a snapshot needs a name")
	case spec.PluginID != "" && spec.PluginID != volume.PluginID:
		return nil, model.Invalid.Errorf("volume %q belongs to plugin %q, not %q", key.ID, volume.PluginID, spec.PluginID)
	}
	if err := checkController(view, volume.PluginID, "snapshots", takesSnapshots); err != nil {
		return nil, err
	}
	secrets := mergeSecrets(volume.Secrets, spec.Secrets)
	made, err := callControllerWithRetry(ctx, s, volume.PluginID, rpc.ControllerCreateSnapshot, &rpc.CSISnapshotRequest{
		PluginID: volume.PluginID, ExternalVolumeID: volume.ExternalID, Name: spec.Name, Parameters: spec.Parameters, Secrets: secrets,
	}, newRedactor(secrets))
	if err != nil {
		return nil, fmt.Errorf("cannot take a snapshot of volume %q: %w", key.ID, err)
	}
	if made.Snapshot == nil {
		return nil, fmt.Errorf("plugin %q did not describe the snapshot of volume %q", volume.PluginID, key.ID)
	}
	made.Snapshot.Name, made.Snapshot.SourceVolumeID, made.Snapshot.PluginID = spec.Name, volume.ID, volume.PluginID
	return made.Snapshot, nil
}

// DeleteCSISnapshot succeeds also for a snapshot that does not exist.
func (s *Service) DeleteCSISnapshot(ctx context.Context, request *rpc.CSISnapshotRequest) error {
	if err := checkController(s.core.View(), request.PluginID, "snapshots", takesSnapshots); err != nil {
		return err
	}
	if _, err := callControllerWithRetry(ctx, s, request.PluginID, rpc.ControllerDeleteSnapshot, request, newRedactor(request.Secrets)); err != nil && !hasCode(err, "NotFound") {
		return fmt.Errorf("cannot delete snapshot %q: %w", request.SnapshotID, err)
	}
	return nil
}

// ListCSISnapshots returns one page of a plugin's snapshots.
func (s *Service) ListCSISnapshots(ctx context.Context, request *rpc.CSIListRequest) (*rpc.CSIListResponse, error) {
	if err := checkController(s.core.View(), request.PluginID, "listing snapshots", func(c *api.CSIControllerInfo) bool { return c.SupportsListSnapshots }); err != nil {
		return nil, err
	}
	return callController(ctx, s, request.PluginID, rpc.ControllerListSnapshots, request, newRedactor(request.Secrets))
}

// ListExternalCSIVolumes returns one page of a plugin's volumes, registered or not.
func (s *Service) ListExternalCSIVolumes(ctx context.Context, request *rpc.CSIListRequest) (*rpc.CSIListResponse, error) {
	if err := checkController(s.core.View(), request.PluginID, "listing volumes", func(c *api.CSIControllerInfo) bool { return c.SupportsListVolumes }); err != nil {
		return nil, err
	}
	return callController(ctx, s, request.PluginID, rpc.ControllerListVolumes, request, newRedactor(request.Secrets))
}
