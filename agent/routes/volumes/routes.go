// Package volumes serves CSI plugins, volumes and snapshots, and dynamic host volumes.
package volumes

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/nomad/volumes"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Volumes *volumes.Service
}

// Routes returns the package's main rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("plugins?type", httpapi.LeaderOrStale, perm.PluginList, httpapi.Blocking(listPlugins)),
		httpapi.Get("plugin/csi/:id", httpapi.LeaderOrStale, perm.PluginRead, httpapi.Blocking(getPlugin)),
		httpapi.Get("volumes/external?plugin_id", httpapi.Leader, perm.CSIList.And(perm.PluginRead), d.listExternalVolumes),
		httpapi.Get("volumes/snapshot?plugin_id", httpapi.Leader, perm.CSIList.And(perm.PluginList), d.listCSISnapshots),
		httpapi.Put("volumes/snapshot", httpapi.Leader, csiWrite, httpapi.WithBody(d.createCSISnapshots)),
		httpapi.Delete("volumes/snapshot?plugin_id&snapshot_id", httpapi.Leader, csiWrite, d.deleteCSISnapshot),

		httpapi.Get("volumes?type&plugin_id&node_id&node_pool", httpapi.LeaderOrStale, listAnyVolumes, httpapi.Blocking(listVolumes)),
		httpapi.Put("volumes", httpapi.Leader, csiWrite.In(httpapi.NamedInBody), httpapi.WithBody(d.registerCSIVolumes)),
		httpapi.Get("volume/csi/:id", httpapi.LeaderOrStale, httpapi.ScopeNamespace.Allows(perm.CapCSIReadVolume, perm.CapCSIMountVolume, perm.CapReadJob), httpapi.Blocking(getCSIVolume)),
		httpapi.Put("volume/csi/:id", httpapi.Leader, csiWrite.In(httpapi.NamedInBody), httpapi.WithBody(d.registerCSIVolumes)),
		httpapi.Delete("volume/csi/:id?force", httpapi.Leader, httpapi.ScopeNamespace.Allows(perm.CapCSIWriteVolume), d.deregisterCSIVolume),
		httpapi.Put("volume/csi/:id/create", httpapi.Leader, csiWrite.In(httpapi.NamedInBody), httpapi.WithBody(d.createCSIVolumes)),
		httpapi.Delete("volume/csi/:id/delete", httpapi.Leader, csiWrite, d.deleteCSIVolume),
		httpapi.Delete("volume/csi/:id/detach?node", httpapi.Leader, csiWrite, d.detachCSIVolume),
	}
}

// HostRoutes serves dynamic host volumes.
func HostRoutes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("volume/host/:id", httpapi.LeaderOrStale, perm.HostVolumeRead, httpapi.Blocking(getHostVolume)),
		httpapi.Put("volume/host/create", httpapi.Leader, httpapi.ScopeNamespace.Allows("host-volume-create"), httpapi.WithBody(d.createHostVolume)),
		httpapi.Put("volume/host/register", httpapi.Leader, httpapi.ScopeNamespace.Allows("host-volume-register"), httpapi.WithBody(d.registerHostVolume)),
		httpapi.Delete("volume/host/:id?force", httpapi.Leader, httpapi.ScopeNamespace.Allows("host-volume-delete"), d.deleteHostVolume),
	}
}
