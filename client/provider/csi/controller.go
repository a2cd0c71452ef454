package csi

import (
	"cmp"
	"context"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/hashicorp/nomad/api"
	"google.golang.org/grpc/codes"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// controllerService passes the leader's calls on to the controller plugins on this node.
type controllerService struct{ manager *Manager }

func (c controllerService) methods() map[string]rpc.Invoker {
	return map[string]rpc.Invoker{
		string(rpc.ControllerValidateVolume):  rpc.ControllerValidateVolume.Serve(c.validateVolume),
		string(rpc.ControllerCreateVolume):    rpc.ControllerCreateVolume.Serve(c.createVolume),
		string(rpc.ControllerDeleteVolume):    rpc.ControllerDeleteVolume.Serve(c.deleteVolume),
		string(rpc.ControllerListVolumes):     rpc.ControllerListVolumes.Serve(c.listVolumes),
		string(rpc.ControllerExpandVolume):    rpc.ControllerExpandVolume.Serve(c.expandVolume),
		string(rpc.ControllerPublishVolume):   rpc.ControllerPublishVolume.Serve(c.attachVolume),
		string(rpc.ControllerUnpublishVolume): rpc.ControllerUnpublishVolume.Serve(c.detachVolume),
		string(rpc.ControllerCreateSnapshot):  rpc.ControllerCreateSnapshot.Serve(c.createSnapshot),
		string(rpc.ControllerDeleteSnapshot):  rpc.ControllerDeleteSnapshot.Serve(c.deleteSnapshot),
		string(rpc.ControllerListSnapshots):   rpc.ControllerListSnapshots.Serve(c.listSnapshots),
	}
}

// withController makes one call, under the volume's lock if it is about a volume.
// The plugin's error goes into result, and is not returned.
func (c controllerService) withController(ctx context.Context, pluginID, externalID string, result *rpc.CSIResult, call func(context.Context, spec.ControllerClient) error) error {
	at, err := c.manager.findForLeader(pluginQuery{pluginID: pluginID, controller: true})
	if err != nil {
		return err
	}
	if externalID != "" {
		var done func()
		if ctx, done, err = c.manager.locks.lock(ctx, volumeKey{pluginID, externalID, !at.facts.IsNode()}); err != nil {
			return model.Unavailable.Errorf("CSI plugin %q is busy with another call about the volume", pluginID)
		}
		defer done()
	}
	*result = resultOf(call(ctx, spec.NewControllerClient(at.conn)))
	return nil
}

func (c controllerService) validateVolume(ctx context.Context, r *rpc.CSIValidateRequest) (*rpc.CSIResult, error) {
	request := &spec.ValidateVolumeCapabilitiesRequest{
		VolumeId: r.ExternalID, VolumeContext: r.Context, VolumeCapabilities: mapSlice(r.Capabilities, capability), Parameters: r.Parameters, Secrets: r.Secrets,
	}
	out, doubt := new(rpc.CSIResult), ""
	err := c.withController(ctx, r.PluginID, r.ExternalID, out, func(ctx context.Context, controller spec.ControllerClient) error {
		answer, err := controller.ValidateVolumeCapabilities(ctx, request)
		// Plugins withhold the confirmation also for volumes that work, so only an error refuses one.
		if err == nil && answer.Confirmed == nil {
			doubt = redact(answer.Message, request)
		}
		return err
	})
	out.Message = cmp.Or(out.Message, doubt)
	return out, err
}

func (c controllerService) createVolume(ctx context.Context, r *rpc.CSICreateRequest) (*rpc.CSICreateResponse, error) {
	request := &spec.CreateVolumeRequest{
		Name: r.Name, CapacityRange: capacity(r.MinBytes, r.MaxBytes), VolumeCapabilities: mapSlice(r.Capabilities, capability),
		Parameters: r.Parameters, Secrets: r.Secrets,
	}
	if wanted := r.Topologies; wanted != nil && len(wanted.Required)+len(wanted.Preferred) > 0 {
		topology := func(t *api.CSITopology) *spec.Topology {
			return &spec.Topology{Segments: cmp.Or(t, new(api.CSITopology)).Segments}
		}
		request.AccessibilityRequirements = &spec.TopologyRequirement{Requisite: mapSlice(wanted.Required, topology), Preferred: mapSlice(wanted.Preferred, topology)}
	}
	if r.CloneID != "" {
		request.VolumeContentSource = &spec.VolumeContentSource{Type: &spec.VolumeContentSource_Volume{Volume: &spec.VolumeContentSource_VolumeSource{VolumeId: r.CloneID}}}
	} else if r.SnapshotID != "" {
		request.VolumeContentSource = &spec.VolumeContentSource{Type: &spec.VolumeContentSource_Snapshot{Snapshot: &spec.VolumeContentSource_SnapshotSource{SnapshotId: r.SnapshotID}}}
	}
	out := new(rpc.CSICreateResponse)
	// It has no ID yet, so its name stands in.
	return out, c.withController(ctx, r.PluginID, r.Name, &out.CSIResult, func(ctx context.Context, controller spec.ControllerClient) error {
		answer, err := controller.CreateVolume(ctx, request)
		volume := answer.GetVolume()
		if err == nil && volume.GetVolumeId() == "" {
			return &callError{code: codes.Internal, message: "the plugin gave the new volume no ID"}
		}
		out.ExternalID, out.CapacityBytes, out.Context = volume.GetVolumeId(), volume.GetCapacityBytes(), volume.GetVolumeContext()
		out.Topologies = mapSlice(volume.GetAccessibleTopology(), topologyOf)
		return err
	})
}

func (c controllerService) deleteVolume(ctx context.Context, r *model.CSIHandle) (*rpc.CSIResult, error) {
	out := new(rpc.CSIResult)
	return out, c.withController(ctx, r.PluginID, r.ExternalID, out, func(ctx context.Context, controller spec.ControllerClient) error {
		_, err := controller.DeleteVolume(ctx, &spec.DeleteVolumeRequest{VolumeId: r.ExternalID, Secrets: r.Secrets})
		return err
	})
}

func (c controllerService) listVolumes(ctx context.Context, r *rpc.CSIListRequest) (*rpc.CSIListResponse, error) {
	out := new(rpc.CSIListResponse)
	return out, c.withController(ctx, r.PluginID, "", &out.CSIResult, func(ctx context.Context, controller spec.ControllerClient) error {
		answer, err := controller.ListVolumes(ctx, &spec.ListVolumesRequest{MaxEntries: r.MaxEntries, StartingToken: r.NextToken})
		out.NextToken = answer.GetNextToken()
		out.Volumes = mapSlice(answer.GetEntries(), func(entry *spec.ListVolumesResponse_Entry) *api.CSIVolumeExternalStub {
			volume := entry.GetVolume()
			return &api.CSIVolumeExternalStub{
				ExternalID: volume.GetVolumeId(), CapacityBytes: volume.GetCapacityBytes(), VolumeContext: volume.GetVolumeContext(),
				CloneID: volume.GetContentSource().GetVolume().GetVolumeId(), SnapshotID: volume.GetContentSource().GetSnapshot().GetSnapshotId(),
				PublishedExternalNodeIDs: entry.GetStatus().GetPublishedNodeIds(),
			}
		})
		return err
	})
}

func (c controllerService) expandVolume(ctx context.Context, r *rpc.CSIExpandRequest) (*rpc.CSIExpandResponse, error) {
	out := new(rpc.CSIExpandResponse)
	return out, c.withController(ctx, r.PluginID, r.ExternalID, &out.CSIResult, func(ctx context.Context, controller spec.ControllerClient) error {
		answer, err := controller.ControllerExpandVolume(ctx, &spec.ControllerExpandVolumeRequest{
			VolumeId: r.ExternalID, CapacityRange: capacity(r.MinBytes, r.MaxBytes), VolumeCapability: capability(r.Capability), Secrets: r.Secrets,
		})
		out.CapacityBytes, out.NodeExpansionRequired = answer.GetCapacityBytes(), answer.GetNodeExpansionRequired()
		return err
	})
}

func (c controllerService) attachVolume(ctx context.Context, r *rpc.CSIAttachRequest) (*rpc.CSIAttachResponse, error) {
	out := new(rpc.CSIAttachResponse)
	return out, c.withController(ctx, r.PluginID, r.ExternalID, &out.CSIResult, func(ctx context.Context, controller spec.ControllerClient) error {
		answer, err := controller.ControllerPublishVolume(ctx, &spec.ControllerPublishVolumeRequest{
			VolumeId: r.ExternalID, NodeId: r.ExternalNodeID, VolumeCapability: capability(r.Capability), Readonly: r.ReadOnly,
			VolumeContext: r.Context, Secrets: r.Secrets,
		})
		out.PublishContext = answer.GetPublishContext()
		return err
	})
}

func (c controllerService) detachVolume(ctx context.Context, r *rpc.CSIAttachRequest) (*rpc.CSIResult, error) {
	if r.ExternalNodeID == "" {
		// To a plugin that would mean every node.
		return nil, model.Invalid.Errorf("a detach of volume %q names no node", r.ID)
	}
	out := new(rpc.CSIResult)
	return out, c.withController(ctx, r.PluginID, r.ExternalID, out, func(ctx context.Context, controller spec.ControllerClient) error {
		_, err := controller.ControllerUnpublishVolume(ctx, &spec.ControllerUnpublishVolumeRequest{VolumeId: r.ExternalID, NodeId: r.ExternalNodeID, Secrets: r.Secrets})
		return err
	})
}

func snapshotOf(s *spec.Snapshot) *api.CSISnapshot {
	return &api.CSISnapshot{
		ID: s.GetSnapshotId(), ExternalSourceVolumeID: s.GetSourceVolumeId(), SizeBytes: s.GetSizeBytes(),
		CreateTime: s.GetCreationTime().GetSeconds(), IsReady: s.GetReadyToUse(),
	}
}

func (c controllerService) createSnapshot(ctx context.Context, r *rpc.CSISnapshotRequest) (*rpc.CSISnapshotResponse, error) {
	out := new(rpc.CSISnapshotResponse)
	return out, c.withController(ctx, r.PluginID, r.ExternalVolumeID, &out.CSIResult, func(ctx context.Context, controller spec.ControllerClient) error {
		answer, err := controller.CreateSnapshot(ctx, &spec.CreateSnapshotRequest{SourceVolumeId: r.ExternalVolumeID, Name: r.Name, Parameters: r.Parameters, Secrets: r.Secrets})
		if err == nil {
			out.Snapshot = snapshotOf(answer.Snapshot)
		}
		return err
	})
}

func (c controllerService) deleteSnapshot(ctx context.Context, r *rpc.CSISnapshotRequest) (*rpc.CSIResult, error) {
	out := new(rpc.CSIResult)
	return out, c.withController(ctx, r.PluginID, "", out, func(ctx context.Context, controller spec.ControllerClient) error {
		_, err := controller.DeleteSnapshot(ctx, &spec.DeleteSnapshotRequest{SnapshotId: r.SnapshotID, Secrets: r.Secrets})
		return err
	})
}

func (c controllerService) listSnapshots(ctx context.Context, r *rpc.CSIListRequest) (*rpc.CSIListResponse, error) {
	out := new(rpc.CSIListResponse)
	return out, c.withController(ctx, r.PluginID, "", &out.CSIResult, func(ctx context.Context, controller spec.ControllerClient) error {
		answer, err := controller.ListSnapshots(ctx, &spec.ListSnapshotsRequest{MaxEntries: r.MaxEntries, StartingToken: r.NextToken, Secrets: r.Secrets})
		out.NextToken = answer.GetNextToken()
		out.Snapshots = mapSlice(answer.GetEntries(), func(entry *spec.ListSnapshotsResponse_Entry) *api.CSISnapshot { return snapshotOf(entry.GetSnapshot()) })
		return err
	})
}
