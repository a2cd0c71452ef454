package main

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover/drover/regression/csiplugin/shared"
)

// attachedKey is in the publish context, which must reach the node.
const attachedKey = "attached-to"

func (p *plugin) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return transact(p, func(s *storage) (*csi.NodeGetInfoResponse, error) {
		s.Nodes[p.Node] = true
		return &csi.NodeGetInfoResponse{NodeId: p.Node, MaxVolumesPerNode: p.MaxVolumes, AccessibleTopology: topology(p.Zone)}, nil
	})
}

func (p *plugin) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	response := new(csi.NodeGetCapabilitiesResponse)
	offer := func(offered csi.NodeServiceCapability_RPC_Type) {
		response.Capabilities = append(response.Capabilities, &csi.NodeServiceCapability{
			Type: &csi.NodeServiceCapability_Rpc{Rpc: &csi.NodeServiceCapability_RPC{Type: offered}},
		})
	}
	offer(csi.NodeServiceCapability_RPC_EXPAND_VOLUME)
	if !p.NoStage {
		offer(csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME)
	}
	return response, nil
}

func (p *plugin) path(requested string) string {
	if rest, ok := strings.CutPrefix(requested, "/local/csi"); ok && p.OnHost {
		return p.hostDir + rest
	}
	return requested
}

// attached returns this node's use of a volume.
func (p *plugin) attached(v *volume, publishContext map[string]string) (*use, error) {
	if p.NoController && v.Uses[p.Node] == nil {
		v.Uses[p.Node] = &use{Targets: map[string]string{}}
	}
	if v.Uses[p.Node] == nil || !p.NoController && publishContext[attachedKey] != p.Node {
		return nil, status.Errorf(codes.FailedPrecondition, "the volume is not attached to node %q, or its publish context is missing", p.Node)
	}
	return v.Uses[p.Node], nil
}

func (p *plugin) NodeStageVolume(_ context.Context, r *csi.NodeStageVolumeRequest) (*csi.NodeStageVolumeResponse, error) {
	if err := require(r.VolumeId != "", r.StagingTargetPath != "", r.VolumeCapability != nil); err != nil {
		return nil, err
	}
	return onVolume(p, r.VolumeId, func(s *storage, v *volume) (*csi.NodeStageVolumeResponse, error) {
		if _, err := p.attached(v, r.PublishContext); err != nil {
			return nil, err
		}
		// The caller has to make this directory.
		return new(csi.NodeStageVolumeResponse), p.mountVolume(shared.VolumePath(s.dir, r.VolumeId), p.path(r.StagingTargetPath), p.Durable, false)
	})
}

func (p *plugin) NodePublishVolume(_ context.Context, r *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	if err := require(r.VolumeId != "", r.TargetPath != "", r.VolumeCapability != nil); err != nil {
		return nil, err
	}
	return onVolume(p, r.VolumeId, func(s *storage, v *volume) (*csi.NodePublishVolumeResponse, error) {
		here, err := p.attached(v, r.PublishContext)
		if err != nil {
			return nil, err
		}
		source, target := p.path(r.StagingTargetPath), p.path(r.TargetPath)
		if p.NoStage {
			source = shared.VolumePath(s.dir, r.VolumeId)
		} else if !p.serving(source) && canMount() {
			return nil, status.Errorf(codes.FailedPrecondition, "the volume is not staged at %q", r.StagingTargetPath)
		}
		// The caller has to make its parent.
		if err := os.Mkdir(target, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		here.Targets[r.TargetPath] = r.StagingTargetPath
		return new(csi.NodePublishVolumeResponse), p.mountVolume(source, target, p.Durable || !p.NoStage, r.Readonly)
	})
}

func (p *plugin) NodeUnpublishVolume(_ context.Context, r *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	if err := require(r.VolumeId != "", r.TargetPath != ""); err != nil {
		return nil, err
	}
	return onVolume(p, r.VolumeId, func(_ *storage, v *volume) (*csi.NodeUnpublishVolumeResponse, error) {
		if here := v.Uses[p.Node]; here != nil {
			delete(here.Targets, r.TargetPath)
		}
		if err := unmount(p.path(r.TargetPath)); err != nil {
			return nil, err
		}
		if err := os.Remove(p.path(r.TargetPath)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return new(csi.NodeUnpublishVolumeResponse), nil
	})
}

func (p *plugin) NodeUnstageVolume(_ context.Context, r *csi.NodeUnstageVolumeRequest) (*csi.NodeUnstageVolumeResponse, error) {
	if err := require(r.VolumeId != "", r.StagingTargetPath != ""); err != nil {
		return nil, err
	}
	return onVolume(p, r.VolumeId, func(_ *storage, v *volume) (*csi.NodeUnstageVolumeResponse, error) {
		if here := v.Uses[p.Node]; here != nil && slices.Contains(slices.Collect(maps.Values(here.Targets)), r.StagingTargetPath) {
			return nil, status.Error(codes.FailedPrecondition, "the volume is still published")
		}
		return new(csi.NodeUnstageVolumeResponse), unmount(p.path(r.StagingTargetPath))
	})
}

func (p *plugin) NodeExpandVolume(_ context.Context, r *csi.NodeExpandVolumeRequest) (*csi.NodeExpandVolumeResponse, error) {
	if err := require(r.VolumeId != "", r.VolumePath != ""); err != nil {
		return nil, err
	}
	return onVolume(p, r.VolumeId, func(_ *storage, v *volume) (*csi.NodeExpandVolumeResponse, error) {
		if !p.serving(p.path(r.VolumePath)) {
			return nil, status.Errorf(codes.NotFound, "nothing is mounted at %q", r.VolumePath)
		}
		return &csi.NodeExpandVolumeResponse{CapacityBytes: v.Bytes}, nil
	})
}
