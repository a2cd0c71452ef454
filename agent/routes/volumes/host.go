package volumes

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func listHostVolumes(r *httpapi.Request, v *state.View) (any, error) {
	return httpapi.Listing[*model.DynamicVolume]{
		Position: func(volume *model.DynamicVolume) httpapi.Position {
			return httpapi.Position{Namespace: volume.Namespace, ID: volume.ID}
		},
		Full: func(volume *model.DynamicVolume) any { return view.NewHostVolume(v, volume) },
		Stub: func(volume *model.DynamicVolume) any { return view.NewHostVolumeStub(v, volume) },
	}.Page(r, httpapi.Select(v.DynamicVolumesByPrefix(r.Param("prefix")), func(volume *model.DynamicVolume) bool {
		return r.InScope(volume.Namespace) && r.Matches("node_id", volume.NodeID) && r.Matches("node_pool", volume.NodePool) &&
			r.Matches("plugin_id", volume.PluginID)
	}))
}

func hostVolume(r *httpapi.Request, v *state.View) (*model.DynamicVolume, error) {
	if volume := v.DynamicVolume(r.ID()); volume != nil && volume.Namespace == r.Namespace() {
		return volume, nil
	}
	return nil, httpapi.NotFound("volume not found")
}

func getHostVolume(r *httpapi.Request, v *state.View) (any, error) {
	volume, err := hostVolume(r, v)
	if err != nil {
		return nil, err
	}
	return view.NewHostVolume(v, volume), nil
}

func (d Deps) createHostVolume(r *httpapi.Request, in *api.HostVolumeCreateRequest) (any, error) {
	if in.Volume != nil {
		if in.Volume.PluginID = cmp.Or(in.Volume.PluginID, model.MkdirPlugin); in.Volume.HostPath != "" && in.Volume.ID == "" {
			return nil, httpapi.BadRequest("host_path is for registering a directory that exists; a plugin chooses its own")
		}
	}
	return d.putHostVolume(r, in.Volume)
}

func (d Deps) registerHostVolume(r *httpapi.Request, in *api.HostVolumeRegisterRequest) (any, error) {
	if in.Volume != nil && in.Volume.PluginID != "" {
		return nil, httpapi.BadRequest("plugin_id is for creating a volume; a registered one has only a host_path")
	}
	return d.putHostVolume(r, in.Volume)
}

func (d Deps) putHostVolume(r *httpapi.Request, spec *api.HostVolume) (any, error) {
	if spec == nil {
		return nil, httpapi.BadRequest("missing volume definition")
	}
	if spec.Namespace = cmp.Or(spec.Namespace, r.Namespace()); spec.Namespace != r.Namespace() {
		return nil, httpapi.BadRequest("the volume is in namespace %q, but the request is for %q", spec.Namespace, r.Namespace())
	}
	volume, err := d.Volumes.PutHostVolume(r.Context(), spec)
	if err != nil {
		return nil, httpapi.AsClientError(err)
	}
	r.SetIndex(volume.ModifyIndex)
	answer := struct {
		Volume   *view.HostVolume
		Warnings string
		httpapi.Written
	}{Volume: view.NewHostVolume(r.View(), volume), Written: httpapi.Written{Index: volume.ModifyIndex}}
	if volume.PluginID != "" && volume.RequestedCapacityMinBytes+volume.RequestedCapacityMaxBytes > 0 {
		answer.Warnings = "capacity_min and capacity_max have no effect: the mkdir plugin makes a plain directory"
	}
	return answer, nil
}

func (d Deps) deleteHostVolume(r *httpapi.Request) (any, error) {
	force, err := forceFlag(r)
	if err != nil {
		return nil, err
	}
	volume, err := hostVolume(r, r.View())
	if err != nil {
		return nil, err
	}
	outcome, err := d.Volumes.DeleteHostVolume(r.Context(), volume, force)
	if err == nil {
		r.SetIndex(outcome.Index)
	}
	return httpapi.Written{Index: outcome.Index}, err
}
