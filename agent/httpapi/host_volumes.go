package httpapi

import (
	"cmp"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var hostVolumeRead = scopeNamespace.allows("host-volume-read")

var _ = addRoutes([]route{
	{get, "volume/host/:id", leaderOrStale, hostVolumeRead, reading(getHostVolume)},
	{put, "volume/host/create", leader, scopeNamespace.allows("host-volume-create"), taking(createHostVolume)},
	{put, "volume/host/register", leader, scopeNamespace.allows("host-volume-register"), taking(registerHostVolume)},
	{del, "volume/host/:id?force", leader, scopeNamespace.allows("host-volume-delete"), deleteHostVolume},
})

var _ = addSearch(contexts.HostVolumes, func(r *request, v *state.View, prefix string) []string {
	return firstIDs(v.DynamicVolumesByPrefix(prefix), func(volume *model.DynamicVolume) (string, bool) {
		return volume.ID, r.covers(volume.Namespace)
	})
}, nil)

func listHostVolumes(r *request, v *state.View) (any, error) {
	return listing[*model.DynamicVolume]{
		position: func(volume *model.DynamicVolume) position {
			return position{namespace: volume.Namespace, id: volume.ID}
		},
		whole: func(volume *model.DynamicVolume) any { return view.NewHostVolume(v, volume) },
		stub:  func(volume *model.DynamicVolume) any { return view.NewHostVolumeStub(v, volume) },
	}.page(r, keep(v.DynamicVolumesByPrefix(r.param("prefix")), func(volume *model.DynamicVolume) bool {
		return r.covers(volume.Namespace) && r.selects("node_id", volume.NodeID) && r.selects("node_pool", volume.NodePool) &&
			r.selects("plugin_id", volume.PluginID)
	}))
}

func (r *request) hostVolume(v *state.View) (*model.DynamicVolume, error) {
	if volume := v.DynamicVolume(r.id()); volume != nil && volume.Namespace == r.namespace() {
		return volume, nil
	}
	return nil, notFound("volume not found")
}

func getHostVolume(r *request, v *state.View) (any, error) {
	volume, err := r.hostVolume(v)
	if err != nil {
		return nil, err
	}
	return view.NewHostVolume(v, volume), nil
}

func createHostVolume(r *request, in *api.HostVolumeCreateRequest) (any, error) {
	if in.Volume != nil {
		if in.Volume.PluginID = cmp.Or(in.Volume.PluginID, model.MkdirPlugin); in.Volume.HostPath != "" && in.Volume.ID == "" {
			return nil, badRequest("host_path is for registering a directory that exists; a plugin chooses its own")
		}
	}
	return r.putHostVolume(in.Volume)
}

func registerHostVolume(r *request, in *api.HostVolumeRegisterRequest) (any, error) {
	if in.Volume != nil && in.Volume.PluginID != "" {
		return nil, badRequest("plugin_id is for creating a volume; a registered one has only a host_path")
	}
	return r.putHostVolume(in.Volume)
}

func (r *request) putHostVolume(spec *api.HostVolume) (any, error) {
	if spec == nil {
		return nil, badRequest("missing volume definition")
	}
	if spec.Namespace = cmp.Or(spec.Namespace, r.namespace()); spec.Namespace != r.namespace() {
		return nil, badRequest("the volume is in namespace %q, but the request is for %q", spec.Namespace, r.namespace())
	}
	volume, err := r.Server.Volumes.PutHostVolume(r.ctx(), spec)
	if err != nil {
		return nil, blameCaller(err)
	}
	r.setIndex(volume.ModifyIndex)
	answer := struct {
		Volume   *view.HostVolume
		Warnings string
		written
	}{Volume: view.NewHostVolume(r.Server.Store().View(), volume), written: written{volume.ModifyIndex}}
	if volume.PluginID != "" && volume.RequestedCapacityMinBytes+volume.RequestedCapacityMaxBytes > 0 {
		answer.Warnings = "capacity_min and capacity_max have no effect: the mkdir plugin makes a plain directory"
	}
	return answer, nil
}

func deleteHostVolume(r *request) (any, error) {
	volume, err := r.hostVolume(r.Server.Store().View())
	if err != nil {
		return nil, err
	}
	outcome, err := r.Server.Volumes.DeleteHostVolume(r.ctx(), volume, r.flag("force"))
	if err == nil {
		r.setIndex(outcome.Index)
	}
	return written{outcome.Index}, err
}
