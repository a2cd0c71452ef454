package show

import (
	"cmp"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// TaskEvent is the description of a task event.
func TaskEvent(event *api.TaskEvent) string { return cmp.Or(event.DisplayMessage, event.Message) }

// VolumeID is the ID of the volume that an allocation requests. With per_alloc it ends
// in the index from the allocation's name.
func VolumeID(request *api.VolumeRequest, allocName string) string {
	if i := strings.LastIndex(allocName, "["); request.PerAlloc && i >= 0 {
		return request.Source + allocName[i:]
	}
	return request.Source
}

// MountOptions describes the effective mount options: the job's override the volume's.
func MountOptions(job, volume api.CSIMountOptions) string {
	var parts []string
	if fsType := cmp.Or(job.FSType, volume.FSType); fsType != "" {
		parts = append(parts, "fs_type: "+fsType)
	}
	if flags := cmp.Or(strings.Join(job.MountFlags, ", "), strings.Join(volume.MountFlags, ", ")); flags != "" {
		parts = append(parts, "flags: "+flags)
	}
	return strings.Join(parts, " ")
}
