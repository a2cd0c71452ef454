package sim

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// volume is the truth about one piece of storage.
type volume struct {
	name   string
	shared bool
	// attached holds the names of machines.
	attached map[string]bool
	busy     bool
}

// mount is a volume that is staged or published at one path.
type mount struct {
	volume  *volume
	madeAt  time.Time
	staging string
	// severed says that the volume was detached under it, so that it no longer reaches the data.
	severed bool
	// user is the last process that was started on it.
	user *process
}

func (p *plugin) CreateVolume(_ context.Context, r *spec.CreateVolumeRequest) (*spec.CreateVolumeResponse, error) {
	if p.w.volumes[r.Name] == nil {
		shared := r.VolumeCapabilities[0].AccessMode.Mode == spec.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER
		p.w.volumes[r.Name] = &volume{name: r.Name, shared: shared, attached: map[string]bool{}}
	}
	return &spec.CreateVolumeResponse{Volume: &spec.Volume{VolumeId: r.Name}}, nil
}

func (p *plugin) DeleteVolume(_ context.Context, r *spec.DeleteVolumeRequest) (*spec.DeleteVolumeResponse, error) {
	if len(p.w.volumes[r.VolumeId].attached) > 0 {
		p.w.broke(mountsInOrder, "volume %s is deleted while it is attached", r.VolumeId)
	}
	delete(p.w.volumes, r.VolumeId)
	return &spec.DeleteVolumeResponse{}, nil
}

func (p *plugin) ControllerPublishVolume(_ context.Context, r *spec.ControllerPublishVolumeRequest) (*spec.ControllerPublishVolumeResponse, error) {
	v := p.w.volumes[r.VolumeId]
	if v.attached[r.NodeId] = true; !v.shared && len(v.attached) > 1 {
		p.w.broke(oneHolder, "single-node volume %s is attached to %v", v.name, slices.Sorted(maps.Keys(v.attached)))
	}
	return &spec.ControllerPublishVolumeResponse{}, nil
}

// ControllerUnpublishVolume may come under a mount only where the node may have been given up.
func (p *plugin) ControllerUnpublishVolume(_ context.Context, r *spec.ControllerUnpublishVolumeRequest) (*spec.ControllerUnpublishVolumeResponse, error) {
	v, m := p.w.volumes[r.VolumeId], p.w.machine(r.NodeId)
	for _, table := range []map[string]*mount{m.mounts, m.staged} {
		for path, mount := range table {
			if mount.volume != v || mount.severed {
				continue
			}
			if mount.severed = true; !m.silenced.since(mount.madeAt.Add(-newsTravels)) {
				p.w.broke(mountsInOrder, "volume %s is detached from %s, which has it mounted at %s and was never silent", v.name, m.name, path)
			}
		}
	}
	delete(v.attached, m.name)
	return &spec.ControllerUnpublishVolumeResponse{}, nil
}

// NodeStageVolume leaves a severed mount as it is, as a plugin does that finds the path mounted.
func (p *plugin) NodeStageVolume(_ context.Context, r *spec.NodeStageVolumeRequest) (*spec.NodeStageVolumeResponse, error) {
	v, path := p.w.volumes[r.VolumeId], p.onHost(r.StagingTargetPath)
	if !v.attached[p.m.name] {
		if !p.m.silenced.since(p.w.began) {
			p.w.broke(mountsInOrder, "volume %s is staged on %s before it is attached", v.name, p.m.name)
		}
		return nil, status.Error(codes.FailedPrecondition, "the volume is not attached")
	}
	if p.m.staged[path] == nil {
		p.m.staged[path] = &mount{volume: v, madeAt: time.Now()}
	}
	return &spec.NodeStageVolumeResponse{}, nil
}

func (p *plugin) NodePublishVolume(_ context.Context, r *spec.NodePublishVolumeRequest) (*spec.NodePublishVolumeResponse, error) {
	staging, target := p.onHost(r.StagingTargetPath), p.onHost(r.TargetPath)
	staged := p.m.staged[staging]
	if staged == nil {
		p.w.broke(mountsInOrder, "volume %s is published on %s before it is staged", r.VolumeId, p.m.name)
	}
	if p.m.mounts[target] == nil {
		p.m.mounts[target] = &mount{volume: p.w.volumes[r.VolumeId], madeAt: time.Now(), staging: staging, severed: staged.severed}
	}
	return &spec.NodePublishVolumeResponse{}, os.MkdirAll(target, 0o755)
}

func (p *plugin) NodeUnpublishVolume(_ context.Context, r *spec.NodeUnpublishVolumeRequest) (*spec.NodeUnpublishVolumeResponse, error) {
	target := p.onHost(r.TargetPath)
	if mount := p.m.mounts[target]; mount != nil && mount.user != nil && mount.user.runs() {
		p.w.broke(mountsInOrder, "volume %s is unmounted under %s", r.VolumeId, mount.user)
	}
	delete(p.m.mounts, target)
	return &spec.NodeUnpublishVolumeResponse{}, nil
}

func (p *plugin) NodeUnstageVolume(_ context.Context, r *spec.NodeUnstageVolumeRequest) (*spec.NodeUnstageVolumeResponse, error) {
	staging := p.onHost(r.StagingTargetPath)
	for target, mount := range p.m.mounts {
		if mount.staging == staging {
			p.w.broke(mountsInOrder, "volume %s is unstaged on %s while it is published at %s", r.VolumeId, p.m.name, target)
		}
	}
	delete(p.m.staged, staging)
	return &spec.NodeUnstageVolumeResponse{}, nil
}

func (w *world) machine(name string) *machine {
	return w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == name })]
}
