package model

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"
)

// HostVolume is a directory that a node offers to jobs by name.
type HostVolume struct {
	Path     string
	ReadOnly bool `json:",omitempty"`
	// ID is set for a dynamic volume.
	ID string `json:",omitempty"`
}

// HostVolumeRequests lists a group's volume blocks of type host, by name.
func HostVolumeRequests(group *api.TaskGroup) (requests []*api.VolumeRequest) {
	for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
		if request := group.Volumes[name]; request.Type == api.CSIVolumeTypeHost {
			requests = append(requests, request)
		}
	}
	return requests
}

// HostVolumeName is the volume that a request means for the allocation of this index.
func HostVolumeName(request *api.VolumeRequest, index int) string {
	if request.PerAlloc {
		return fmt.Sprintf("%s[%d]", request.Source, index)
	}
	return request.Source
}
