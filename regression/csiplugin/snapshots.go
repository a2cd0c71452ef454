package main

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover/drover/regression/csiplugin/shared"
)

func (s *snapshot) public(id string) *csi.Snapshot {
	return &csi.Snapshot{SnapshotId: id, SourceVolumeId: s.Source, SizeBytes: s.Bytes, CreationTime: timestamppb.New(s.Created), ReadyToUse: true}
}

func (p *plugin) CreateSnapshot(_ context.Context, r *csi.CreateSnapshotRequest) (*csi.CreateSnapshotResponse, error) {
	if err := require(r.Name != "", r.SourceVolumeId != ""); err != nil {
		return nil, err
	}
	id := "snap-" + r.Name
	return onVolume(p, r.SourceVolumeId, func(s *storage, v *volume) (*csi.CreateSnapshotResponse, error) {
		if existing := s.Snapshots[id]; existing == nil {
			if err := os.CopyFS(s.snapshotPath(id), os.DirFS(shared.VolumePath(s.dir, r.SourceVolumeId))); err != nil {
				return nil, err
			}
			s.Snapshots[id] = &snapshot{Source: r.SourceVolumeId, Bytes: v.Bytes, Created: time.Now()}
		} else if existing.Source != r.SourceVolumeId {
			return nil, status.Errorf(codes.AlreadyExists, "snapshot %q is of volume %q", id, existing.Source)
		}
		return &csi.CreateSnapshotResponse{Snapshot: s.Snapshots[id].public(id)}, nil
	})
}

func (p *plugin) DeleteSnapshot(_ context.Context, r *csi.DeleteSnapshotRequest) (*csi.DeleteSnapshotResponse, error) {
	if err := require(r.SnapshotId != ""); err != nil {
		return nil, err
	}
	return transact(p, func(s *storage) (*csi.DeleteSnapshotResponse, error) {
		delete(s.Snapshots, r.SnapshotId)
		return new(csi.DeleteSnapshotResponse), os.RemoveAll(s.snapshotPath(r.SnapshotId))
	})
}

func (p *plugin) ListSnapshots(_ context.Context, r *csi.ListSnapshotsRequest) (*csi.ListSnapshotsResponse, error) {
	return transact(p, func(s *storage) (*csi.ListSnapshotsResponse, error) {
		matching := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Snapshots)), func(id string) bool {
			return r.SnapshotId != "" && r.SnapshotId != id || r.SourceVolumeId != "" && r.SourceVolumeId != s.Snapshots[id].Source
		})
		ids, next, err := page(matching, r.StartingToken, r.MaxEntries)
		response := &csi.ListSnapshotsResponse{NextToken: next}
		for _, id := range ids {
			response.Entries = append(response.Entries, &csi.ListSnapshotsResponse_Entry{Snapshot: s.Snapshots[id].public(id)})
		}
		return response, err
	})
}
