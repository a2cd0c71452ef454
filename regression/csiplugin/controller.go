package main

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover/drover/regression/csiplugin/shared"
)

const defaultBytes = 1 << 20

func (p *plugin) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	response := new(csi.ControllerGetCapabilitiesResponse)
	for _, offered := range []csi.ControllerServiceCapability_RPC_Type{
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME,
		csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME,
		csi.ControllerServiceCapability_RPC_PUBLISH_READONLY,
		csi.ControllerServiceCapability_RPC_LIST_VOLUMES,
		csi.ControllerServiceCapability_RPC_LIST_VOLUMES_PUBLISHED_NODES,
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT,
		csi.ControllerServiceCapability_RPC_LIST_SNAPSHOTS,
		csi.ControllerServiceCapability_RPC_CLONE_VOLUME,
		csi.ControllerServiceCapability_RPC_EXPAND_VOLUME,
	} {
		response.Capabilities = append(response.Capabilities, &csi.ControllerServiceCapability{
			Type: &csi.ControllerServiceCapability_Rpc{Rpc: &csi.ControllerServiceCapability_RPC{Type: offered}},
		})
	}
	return response, nil
}

func (v *volume) public(id string) *csi.Volume {
	out := &csi.Volume{VolumeId: id, CapacityBytes: v.Bytes, VolumeContext: v.Parameters}
	if v.Zone != "" {
		out.AccessibleTopology = []*csi.Topology{topology(v.Zone)}
	}
	return out
}

func (p *plugin) CreateVolume(_ context.Context, r *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	if err := require(r.Name != "", len(r.VolumeCapabilities) > 0); err != nil {
		return nil, err
	}
	id, least, most := shared.VolumeID(r.Name), r.CapacityRange.GetRequiredBytes(), r.CapacityRange.GetLimitBytes()
	return transact(p, func(s *storage) (*csi.CreateVolumeResponse, error) {
		v := s.volume(id)
		if v == nil {
			if err := s.fill(id, r.VolumeContentSource); err != nil {
				return nil, err
			}
			v = &volume{Bytes: cmp.Or(least, most, defaultBytes), Parameters: r.Parameters, Uses: map[string]*use{}}
			if wanted := slices.Concat(r.AccessibilityRequirements.GetPreferred(), r.AccessibilityRequirements.GetRequisite()); len(wanted) > 0 {
				v.Zone = wanted[0].Segments["zone"]
			}
			s.Volumes[id] = v
		} else if v.Bytes < least || most > 0 && v.Bytes > most {
			return nil, status.Errorf(codes.AlreadyExists, "volume %q has %d bytes", id, v.Bytes)
		}
		created := v.public(id)
		created.ContentSource = r.VolumeContentSource
		return &csi.CreateVolumeResponse{Volume: created}, nil
	})
}

// fill makes a volume's directory, which any user may write to.
func (s *storage) fill(id string, source *csi.VolumeContentSource) (err error) {
	dir := shared.VolumePath(s.dir, id)
	switch fromSnapshot, fromVolume := source.GetSnapshot().GetSnapshotId(), source.GetVolume().GetVolumeId(); {
	case source == nil:
		err = os.MkdirAll(dir, 0o755)
	case s.Snapshots[fromSnapshot] != nil:
		err = os.CopyFS(dir, os.DirFS(s.snapshotPath(fromSnapshot)))
	case s.Volumes[fromVolume] != nil:
		err = os.CopyFS(dir, os.DirFS(shared.VolumePath(s.dir, fromVolume)))
	default:
		err = status.Errorf(codes.NotFound, "no source %q", fromSnapshot+fromVolume)
	}
	if err != nil {
		return err
	}
	return os.Chmod(dir, 0o777)
}

func (p *plugin) DeleteVolume(_ context.Context, r *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	if err := require(r.VolumeId != ""); err != nil {
		return nil, err
	}
	return transact(p, func(s *storage) (*csi.DeleteVolumeResponse, error) {
		if v := s.volume(r.VolumeId); v != nil && len(v.Uses) > 0 {
			return nil, status.Errorf(codes.FailedPrecondition, "volume %q is attached", r.VolumeId)
		}
		delete(s.Volumes, r.VolumeId)
		return new(csi.DeleteVolumeResponse), os.RemoveAll(shared.VolumePath(s.dir, r.VolumeId))
	})
}

func singleNode(mode csi.VolumeCapability_AccessMode_Mode) bool {
	return mode != csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY &&
		mode != csi.VolumeCapability_AccessMode_MULTI_NODE_SINGLE_WRITER &&
		mode != csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER
}

func (p *plugin) ControllerPublishVolume(_ context.Context, r *csi.ControllerPublishVolumeRequest) (*csi.ControllerPublishVolumeResponse, error) {
	if err := require(r.VolumeId != "", r.NodeId != "", r.VolumeCapability != nil); err != nil {
		return nil, err
	}
	mode := r.VolumeCapability.GetAccessMode().GetMode()
	return onVolume(p, r.VolumeId, func(s *storage, v *volume) (*csi.ControllerPublishVolumeResponse, error) {
		if !s.Nodes[r.NodeId] {
			return nil, status.Errorf(codes.NotFound, "no node %q", r.NodeId)
		}
		for node, other := range v.Uses {
			if node != r.NodeId && (singleNode(mode) || singleNode(other.Mode)) {
				return nil, status.Errorf(codes.FailedPrecondition, "volume %q is attached to node %q", r.VolumeId, node)
			}
		}
		if existing := v.Uses[r.NodeId]; existing == nil {
			v.Uses[r.NodeId] = &use{ReadOnly: r.Readonly, Mode: mode, Targets: map[string]string{}}
		} else if existing.ReadOnly != r.Readonly {
			return nil, status.Errorf(codes.AlreadyExists, "volume %q is attached in another way", r.VolumeId)
		}
		return &csi.ControllerPublishVolumeResponse{PublishContext: map[string]string{attachedKey: r.NodeId}}, nil
	})
}

// ControllerUnpublishVolume detaches also what is mounted, as a cloud does.
func (p *plugin) ControllerUnpublishVolume(_ context.Context, r *csi.ControllerUnpublishVolumeRequest) (*csi.ControllerUnpublishVolumeResponse, error) {
	if err := require(r.VolumeId != ""); err != nil {
		return nil, err
	}
	return transact(p, func(s *storage) (*csi.ControllerUnpublishVolumeResponse, error) {
		if v := s.volume(r.VolumeId); v != nil {
			maps.DeleteFunc(v.Uses, func(node string, _ *use) bool { return r.NodeId == "" || node == r.NodeId })
		}
		return new(csi.ControllerUnpublishVolumeResponse), nil
	})
}

func (p *plugin) ValidateVolumeCapabilities(_ context.Context, r *csi.ValidateVolumeCapabilitiesRequest) (*csi.ValidateVolumeCapabilitiesResponse, error) {
	if err := require(r.VolumeId != "", len(r.VolumeCapabilities) > 0); err != nil {
		return nil, err
	}
	return onVolume(p, r.VolumeId, func(*storage, *volume) (*csi.ValidateVolumeCapabilitiesResponse, error) {
		if slices.ContainsFunc(r.VolumeCapabilities, func(c *csi.VolumeCapability) bool { return c.GetBlock() != nil }) {
			return &csi.ValidateVolumeCapabilitiesResponse{Message: "this storage has no block devices"}, nil
		}
		return &csi.ValidateVolumeCapabilitiesResponse{Confirmed: &csi.ValidateVolumeCapabilitiesResponse_Confirmed{
			VolumeContext: r.VolumeContext, VolumeCapabilities: r.VolumeCapabilities, Parameters: r.Parameters,
		}}, nil
	})
}

func (p *plugin) ListVolumes(_ context.Context, r *csi.ListVolumesRequest) (*csi.ListVolumesResponse, error) {
	return transact(p, func(s *storage) (*csi.ListVolumesResponse, error) {
		ids, next, err := page(slices.Sorted(maps.Keys(s.Volumes)), r.StartingToken, r.MaxEntries)
		response := &csi.ListVolumesResponse{NextToken: next}
		for _, id := range ids {
			response.Entries = append(response.Entries, &csi.ListVolumesResponse_Entry{
				Volume: s.Volumes[id].public(id),
				Status: &csi.ListVolumesResponse_VolumeStatus{PublishedNodeIds: slices.Sorted(maps.Keys(s.Volumes[id].Uses))},
			})
		}
		return response, err
	})
}

func page(all []string, token string, limit int32) (ids []string, next string, err error) {
	first, err := strconv.Atoi(cmp.Or(token, "0"))
	if err != nil || first < 0 || first > len(all) {
		return nil, "", status.Errorf(codes.Aborted, "bad token %q", token)
	}
	if end := first + int(limit); limit > 0 && end < len(all) {
		return all[first:end], strconv.Itoa(end), nil
	}
	return all[first:], "", nil
}

func (p *plugin) ControllerExpandVolume(_ context.Context, r *csi.ControllerExpandVolumeRequest) (*csi.ControllerExpandVolumeResponse, error) {
	if err := require(r.VolumeId != "", r.CapacityRange != nil); err != nil {
		return nil, err
	}
	return onVolume(p, r.VolumeId, func(_ *storage, v *volume) (*csi.ControllerExpandVolumeResponse, error) {
		v.Bytes = max(v.Bytes, r.CapacityRange.RequiredBytes)
		return &csi.ControllerExpandVolumeResponse{CapacityBytes: v.Bytes, NodeExpansionRequired: true}, nil
	})
}
