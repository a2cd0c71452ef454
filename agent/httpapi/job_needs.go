package httpapi

import (
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

var (
	mountReadOnly  = scopeHostVolume.allows("mount-readonly", "mount-readwrite")
	mountReadWrite = scopeHostVolume.allows("mount-readwrite")
	mountCSI       = scopeNamespace.allows(capCSIMountVolume).and(pluginRead)
	registerPlugin = scopeNamespace.allows("csi-register-plugin")
)

// requireNeedsOf checks what a job reaches beyond its namespace. The job need not be valid.
func (r *request) requireNeedsOf(job *api.Job) error {
	for _, group := range job.TaskGroups {
		if group == nil {
			continue
		}
		for _, volume := range group.Volumes {
			if volume != nil && !r.mayMount(volume) {
				return model.ErrDenied
			}
		}
		for _, task := range group.Tasks {
			if task != nil && task.CSIPluginConfig != nil && !r.caller.may(registerPlugin, r.namespace()) {
				return model.ErrDenied
			}
		}
	}
	return nil
}

func (r *request) mayMount(volume *api.VolumeRequest) bool {
	if volume.Type == api.CSIVolumeTypeCSI {
		return r.caller.may(mountCSI, r.namespace())
	}
	mount := mountReadWrite
	if volume.ReadOnly {
		mount = mountReadOnly
	}
	// A rule for "data" also covers "data[0]", which per_alloc makes of it.
	family, _, _ := strings.Cut(volume.Source, "[")
	return r.caller.may(mount, volume.Source) && r.caller.may(mount, family)
}
