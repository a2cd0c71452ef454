package show

import (
	"cmp"
	"strings"

	"github.com/hashicorp/nomad/api"
)

func TaskEvent(event *api.TaskEvent) string { return cmp.Or(event.DisplayMessage, event.Message) }

// VolumeID is the volume that a request stands for in the allocation with that name.
func VolumeID(request *api.VolumeRequest, allocName string) string {
	if i := strings.LastIndex(allocName, "["); request.PerAlloc && i >= 0 {
		return request.Source + allocName[i:]
	}
	return request.Source
}

// MountOptions lays each of a job's options over the volume's.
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
