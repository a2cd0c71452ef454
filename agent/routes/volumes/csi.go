package volumes

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/volumes"
)

var (
	csiWrite = httpapi.ScopeNamespace.Allows(perm.CapCSIWriteVolume).And(perm.PluginRead)
	// listAnyVolumes is narrowed by the type of volume.
	listAnyVolumes = httpapi.ScopeNamespace.Allows(slices.Concat(perm.CSIList.Capabilities, perm.HostVolumeRead.Capabilities)...).In(httpapi.ListedNamespaces)
)

// volumeLists answer GET /v1/volumes, by the type of volume.
var volumeLists = map[string]func(*httpapi.Request, *state.View) (any, error){api.CSIVolumeTypeCSI: listCSIVolumes, api.CSIVolumeTypeHost: listHostVolumes}

func listVolumes(r *httpapi.Request, v *state.View) (any, error) {
	kind := r.Param("type")
	if list := volumeLists[kind]; list != nil {
		if r.ResultPermission = perm.CSIList; kind == api.CSIVolumeTypeHost {
			r.ResultPermission = perm.HostVolumeRead
		}
		if !r.Caller.MayList(r.ResultPermission, r.Namespace()) {
			return nil, model.ErrDenied
		}
		return list(r, v)
	}
	if kind != "" {
		return nil, httpapi.BadRequest("Invalid type %q: expected csi or host", kind)
	}
	return []struct{}{}, nil
}

func listCSIVolumes(r *httpapi.Request, v *state.View) (any, error) {
	if r.Param("node_pool") != "" {
		return nil, httpapi.BadRequest("node_pool selects only among host volumes")
	}
	plugins := map[string]*view.CSIPlugin{}
	show := func(volume *model.CSIVolume) *view.CSIVolume {
		if plugins[volume.PluginID] == nil {
			plugins[volume.PluginID] = view.NewCSIPlugin(v, volume.PluginID)
		}
		return view.NewCSIVolume(v, volume, plugins[volume.PluginID])
	}
	node := r.Param("node_id")
	claims := v.CSIClaimsByNode(node)
	return httpapi.Listing[*model.CSIVolume]{
		Position: func(volume *model.CSIVolume) httpapi.Position {
			return httpapi.Position{Namespace: volume.Namespace, ID: volume.ID}
		},
		Full: func(volume *model.CSIVolume) any { return show(volume) },
		Stub: func(volume *model.CSIVolume) any { return show(volume).Stub() },
	}.Page(r, httpapi.Select(v.CSIVolumesByPrefix(r.Namespace(), r.Param("prefix")), func(volume *model.CSIVolume) bool {
		return r.InScope(volume.Namespace) && r.Matches("plugin_id", volume.PluginID) &&
			(node == "" || slices.ContainsFunc(claims, func(claim *model.CSIClaim) bool { return claim.Volume == volume.VolumeKey }))
	}))
}

func volumeKey(r *httpapi.Request) model.VolumeKey {
	return model.VolumeKey{Namespace: r.Namespace(), ID: r.ID()}
}

func showCSIVolume(v *state.View, volume *model.CSIVolume) *view.CSIVolume {
	return view.NewCSIVolume(v, volume, view.NewCSIPlugin(v, volume.PluginID))
}

func getCSIVolume(r *httpapi.Request, v *state.View) (any, error) {
	volume := v.CSIVolume(volumeKey(r))
	if volume == nil {
		return nil, httpapi.NotFound("volume not found")
	}
	return showCSIVolume(v, volume), nil
}

func (d Deps) registerCSIVolumes(r *httpapi.Request, in *api.CSIVolumeRegisterRequest) (any, error) {
	return putCSIVolumes(r, in.Volumes, d.Volumes.RegisterCSIVolume)
}

func (d Deps) createCSIVolumes(r *httpapi.Request, in *api.CSIVolumeCreateRequest) (any, error) {
	return putCSIVolumes(r, in.Volumes, d.Volumes.CreateCSIVolume)
}

func putCSIVolumes(r *httpapi.Request, specs []*api.CSIVolume, store func(context.Context, *api.CSIVolume) (*volumes.CSIRegistration, error)) (any, error) {
	if len(specs) == 0 || slices.Contains(specs, nil) {
		return nil, httpapi.BadRequest("missing volume definition")
	}
	for _, spec := range specs {
		spec.Namespace = cmp.Or(spec.Namespace, r.Namespace())
		if err := r.Require(csiWrite, spec.Namespace); err != nil {
			return nil, err
		}
	}
	var answer struct {
		Volumes  []*view.CSIVolume
		Warnings string
		Index    uint64
	}
	var warnings []string
	for _, spec := range specs {
		if spec.MountOptions != nil && slices.Contains(spec.MountOptions.MountFlags, model.Redacted) {
			return nil, httpapi.BadRequest("volume %q: mount_flags holds %s, which stands for flags that are never shown; give the real ones", spec.ID, model.Redacted)
		}
		// If the call were canceled with the request, it could leave storage without a record.
		stored, err := store(context.WithoutCancel(r.Context()), spec)
		if err != nil {
			return nil, httpapi.AsClientError(err)
		}
		answer.Volumes, answer.Index = append(answer.Volumes, showCSIVolume(r.View(), stored.Volume)), stored.Volume.ModifyIndex
		warnings = append(warnings, stored.Warnings...)
	}
	answer.Warnings = strings.Join(warnings, "\n")
	r.SetIndex(answer.Index)
	return answer, nil
}

// forceFlag is true for a bare ?force, like every flag, and refuses a value that is no boolean.
func forceFlag(r *httpapi.Request) (bool, error) {
	_, err := r.ParseBool("force")
	return r.Flag("force"), err
}

func (d Deps) deregisterCSIVolume(r *httpapi.Request) (any, error) {
	force, err := forceFlag(r)
	if err != nil {
		return nil, err
	}
	outcome, err := d.Volumes.DeregisterCSIVolume(volumeKey(r), force)
	return respondVolumeChanged(r, outcome, err)
}

func (d Deps) deleteCSIVolume(r *httpapi.Request) (any, error) {
	secrets, err := csiSecrets(r)
	if err != nil {
		return nil, err
	}
	outcome, err := d.Volumes.DeleteCSIVolume(context.WithoutCancel(r.Context()), volumeKey(r), secrets)
	return respondVolumeChanged(r, outcome, err)
}

func (d Deps) detachCSIVolume(r *httpapi.Request) (any, error) {
	if r.Param("node") == "" {
		return nil, httpapi.BadRequest("detach requires node ID")
	}
	outcome, err := d.Volumes.DetachCSIVolume(r.Context(), volumeKey(r), r.Param("node"))
	return respondVolumeChanged(r, outcome, err)
}

func respondVolumeChanged(r *httpapi.Request, outcome model.Outcome, err error) (any, error) {
	if err == nil {
		r.SetIndex(outcome.Index)
	}
	return nil, httpapi.AsClientError(err)
}
