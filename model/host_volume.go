package model

import (
	"cmp"
	"path"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// MkdirPlugin is the one plugin for dynamic host volumes.
const MkdirPlugin = "mkdir"

// HostVolume is a directory that a node offers to jobs by name.
type HostVolume struct {
	Path     string
	ReadOnly bool `json:",omitempty"`
	// The rest is set for a dynamic volume.
	ID           string                     `json:",omitempty"`
	Namespace    string                     `json:",omitempty"`
	Capabilities []api.HostVolumeCapability `json:",omitempty"`
}

// Adopted reports whether a client has the dynamic volume from upstream's, which
// knows no capabilities. The servers add those, and the namespace, to its node.
func (v HostVolume) Adopted() bool { return v.ID != "" && len(v.Capabilities) == 0 }

// Serves reports whether a job in the namespace may use the volume as it asks to.
func (v HostVolume) Serves(namespace string, request *api.VolumeRequest) bool {
	if v.ID == "" {
		return !v.ReadOnly || request.ReadOnly
	}
	_, capable := v.accessFor(request)
	return capable && v.Namespace == namespace
}

// SamePath reports whether two volumes of one node are names for one directory.
func (v HostVolume) SamePath(other HostVolume) bool {
	return v.Path != "" && path.Clean(v.Path) == path.Clean(other.Path)
}

// ExcludesWriters reports whether the request makes its allocation the only writer.
func (v HostVolume) ExcludesWriters(request *api.VolumeRequest) bool {
	access, _ := v.accessFor(request)
	return !request.ReadOnly && access == api.HostVolumeAccessModeSingleNodeSingleWriter
}

// accessFor gives a request that names no access mode the first that will do.
func (v HostVolume) accessFor(request *api.VolumeRequest) (api.HostVolumeAccessMode, bool) {
	for _, c := range v.Capabilities {
		if string(c.AttachmentMode) == cmp.Or(request.AttachmentMode, string(api.HostVolumeAttachmentModeFilesystem)) &&
			string(c.AccessMode) == cmp.Or(request.AccessMode, string(c.AccessMode)) &&
			(request.ReadOnly || !strings.HasSuffix(string(c.AccessMode), "-reader-only")) {
			return c.AccessMode, true
		}
	}
	return "", false
}

// HostVolumeRequest is the block with which the allocation holds the named
// volume of its node, or nil. One that writes comes first.
func (a *Allocation) HostVolumeRequest(name string) (found *api.VolumeRequest) {
	for _, request := range a.Group().HostVolumes {
		if VolumeSource(request, a.Index) == name && (found == nil || found.ReadOnly) {
			found = request
		}
	}
	return found
}

// DynamicVolume is the servers' record of a host volume that was made through
// the API. Its State and Allocations stay empty, since they follow from its node.
type DynamicVolume = api.HostVolume

// DynamicVolumeState says whether jobs can use the volume. The node may be nil.
func DynamicVolumeState(volume *DynamicVolume, node *Node) api.HostVolumeState {
	switch {
	case node == nil || !node.Ready():
		return api.HostVolumeStateUnavailable
	case node.HostVolumes[volume.Name].ID == volume.ID:
		return api.HostVolumeStateReady
	}
	return api.HostVolumeStatePending
}

// PutDynamicVolume stores a volume, if its ModifyIndex is the stored one's, or 0 for a new one.
type PutDynamicVolume struct {
	command
	Volume *DynamicVolume
}

// DeleteDynamicVolume forgets a volume.
type DeleteDynamicVolume struct {
	command
	ID string
}
