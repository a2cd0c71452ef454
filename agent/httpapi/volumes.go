package httpapi

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

const (
	capCSIListVolume  capability = "csi-list-volume"
	capCSIReadVolume  capability = "csi-read-volume"
	capCSIWriteVolume capability = "csi-write-volume"
	capCSIMountVolume capability = "csi-mount-volume"
)

var (
	csiList  = scopeNamespace.allows(capCSIListVolume, capCSIReadVolume, capCSIMountVolume, capListJobs)
	csiWrite = scopeNamespace.allows(capCSIWriteVolume).and(pluginRead)
	// listAnyVolumes is narrowed by the type of volume.
	listAnyVolumes = scopeNamespace.allows(slices.Concat(csiList.capabilities, hostVolumeRead.capabilities)...).in(listedNamespaces)
)

var _ = addRoutes([]route{
	{get, "volumes?type&plugin_id&node_id&node_pool", leaderOrStale, listAnyVolumes, reading(listVolumes)},
	{put, "volumes", leader, csiWrite.in(namedInBody), taking(registerCSIVolumes)},
	{get, "volume/csi/:id", leaderOrStale, scopeNamespace.allows(capCSIReadVolume, capCSIMountVolume, capReadJob), reading(getCSIVolume)},
	{put, "volume/csi/:id", leader, csiWrite.in(namedInBody), taking(registerCSIVolumes)},
	{del, "volume/csi/:id?force", leader, csiWrite, deregisterCSIVolume},
	{put, "volume/csi/:id/create", leader, csiWrite.in(namedInBody), taking(createCSIVolumes)},
	{del, "volume/csi/:id/delete", leader, csiWrite, deleteCSIVolume},
	{del, "volume/csi/:id/detach?node", leader, csiWrite, detachCSIVolume},
})

var _ = addSearch(contexts.Volumes, func(r *request, v *state.View, prefix string) []string {
	return firstIDs(v.CSIVolumesByPrefix(r.namespace(), prefix), func(volume *model.CSIVolume) (string, bool) { return volume.ID, r.covers(volume.Namespace) })
}, nil)

// volumeLists answer GET /v1/volumes, by the type of volume.
var volumeLists = map[string]func(*request, *state.View) (any, error){api.CSIVolumeTypeCSI: listCSIVolumes, api.CSIVolumeTypeHost: listHostVolumes}

func listVolumes(r *request, v *state.View) (any, error) {
	kind := r.param("type")
	if list := volumeLists[kind]; list != nil {
		if r.shows = csiList; kind == api.CSIVolumeTypeHost {
			r.shows = hostVolumeRead
		}
		if !r.caller.mayList(r.shows, r.namespace()) {
			return nil, model.ErrDenied
		}
		return list(r, v)
	}
	if kind != "" {
		return nil, badRequest("Invalid type %q: expected csi or host", kind)
	}
	return []struct{}{}, nil
}

func listCSIVolumes(r *request, v *state.View) (any, error) {
	if r.param("node_pool") != "" {
		return nil, badRequest("node_pool selects only among host volumes")
	}
	plugins := map[string]*view.CSIPlugin{}
	show := func(volume *model.CSIVolume) *view.CSIVolume {
		if plugins[volume.PluginID] == nil {
			plugins[volume.PluginID] = view.NewCSIPlugin(v, volume.PluginID)
		}
		return view.NewCSIVolume(v, volume, plugins[volume.PluginID])
	}
	node := r.param("node_id")
	claims := v.CSIClaimsByNode(node)
	return listing[*model.CSIVolume]{
		position: func(volume *model.CSIVolume) position { return position{namespace: volume.Namespace, id: volume.ID} },
		whole:    func(volume *model.CSIVolume) any { return show(volume) },
		stub:     func(volume *model.CSIVolume) any { return show(volume).Stub() },
	}.page(r, keep(v.CSIVolumesByPrefix(r.namespace(), r.param("prefix")), func(volume *model.CSIVolume) bool {
		return r.covers(volume.Namespace) && r.selects("plugin_id", volume.PluginID) &&
			(node == "" || slices.ContainsFunc(claims, func(claim *model.CSIClaim) bool { return claim.Volume == volume.VolumeKey }))
	}))
}

func (r *request) volumeKey() model.VolumeKey {
	return model.VolumeKey{Namespace: r.namespace(), ID: r.id()}
}

func showCSIVolume(v *state.View, volume *model.CSIVolume) *view.CSIVolume {
	return view.NewCSIVolume(v, volume, view.NewCSIPlugin(v, volume.PluginID))
}

func getCSIVolume(r *request, v *state.View) (any, error) {
	volume := v.CSIVolume(r.volumeKey())
	if volume == nil {
		return nil, notFound("volume not found")
	}
	return showCSIVolume(v, volume), nil
}

func registerCSIVolumes(r *request, in *api.CSIVolumeRegisterRequest) (any, error) {
	return r.putCSIVolumes(in.Volumes, r.Server.Volumes.RegisterCSIVolume)
}

func createCSIVolumes(r *request, in *api.CSIVolumeCreateRequest) (any, error) {
	return r.putCSIVolumes(in.Volumes, r.Server.Volumes.CreateCSIVolume)
}

func (r *request) putCSIVolumes(specs []*api.CSIVolume, store func(context.Context, *api.CSIVolume) (*model.CSIVolume, error)) (any, error) {
	if len(specs) == 0 || slices.Contains(specs, nil) {
		return nil, badRequest("missing volume definition")
	}
	for _, spec := range specs {
		spec.Namespace = cmp.Or(spec.Namespace, r.namespace())
		if err := r.require(csiWrite, spec.Namespace); err != nil {
			return nil, err
		}
	}
	var answer struct {
		Volumes  []*view.CSIVolume
		Warnings string
		Index    uint64
	}
	for _, spec := range specs {
		if spec.MountOptions != nil && slices.Contains(spec.MountOptions.MountFlags, model.Redacted) {
			return nil, badRequest("volume %q: mount_flags holds %s, which stands for flags that are never shown; give the real ones", spec.ID, model.Redacted)
		}
		// A caller that gives up must not leave storage behind that nothing records.
		volume, err := store(context.WithoutCancel(r.ctx()), spec)
		if err != nil {
			return nil, blameCaller(err)
		}
		answer.Volumes, answer.Index = append(answer.Volumes, showCSIVolume(r.Server.Store().View(), volume)), volume.ModifyIndex
	}
	r.setIndex(answer.Index)
	return answer, nil
}

func deregisterCSIVolume(r *request) (any, error) {
	force, err := strconv.ParseBool(cmp.Or(r.param("force"), "false"))
	if err != nil {
		return nil, badRequest("Invalid force %q: expected true or false", r.param("force"))
	}
	return r.changedVolume(r.Server.Volumes.DeregisterCSIVolume(r.volumeKey(), force))
}

func deleteCSIVolume(r *request) (any, error) {
	secrets, err := r.csiSecrets()
	if err != nil {
		return nil, err
	}
	return r.changedVolume(r.Server.Volumes.DeleteCSIVolume(context.WithoutCancel(r.ctx()), r.volumeKey(), secrets))
}

func detachCSIVolume(r *request) (any, error) {
	if r.param("node") == "" {
		return nil, badRequest("detach requires node ID")
	}
	return r.changedVolume(r.Server.Volumes.DetachCSIVolume(r.ctx(), r.volumeKey(), r.param("node")))
}

func (r *request) changedVolume(outcome model.Outcome, err error) (any, error) {
	if err == nil {
		r.setIndex(outcome.Index)
	}
	return nil, blameCaller(err)
}
