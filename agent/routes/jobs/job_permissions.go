package jobs

import (
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/model"
)

var (
	mountReadOnly  = httpapi.ScopeHostVolume.Allows("mount-readonly", "mount-readwrite")
	mountReadWrite = httpapi.ScopeHostVolume.Allows("mount-readwrite")
	mountCSI       = httpapi.ScopeNamespace.Allows(perm.CapCSIMountVolume).And(perm.PluginRead)
	registerPlugin = httpapi.ScopeNamespace.Allows("csi-register-plugin")
)

// requireJobPermissions checks the extra permissions for a job's volumes and CSI
// plugins. The job has not been validated yet.
func requireJobPermissions(r *httpapi.Request, job *api.Job) error {
	for _, group := range job.TaskGroups {
		if group == nil {
			continue
		}
		for _, volume := range group.Volumes {
			if volume != nil && !mayMount(r, volume) {
				return model.ErrDenied
			}
		}
		for _, task := range group.Tasks {
			if task != nil && task.CSIPluginConfig != nil && !r.Caller.May(registerPlugin, r.Namespace()) {
				return model.ErrDenied
			}
		}
	}
	return nil
}

func mayMount(r *httpapi.Request, volume *api.VolumeRequest) bool {
	if volume.Type == api.CSIVolumeTypeCSI {
		return r.Caller.May(mountCSI, r.Namespace())
	}
	mount := mountReadWrite
	if volume.ReadOnly {
		mount = mountReadOnly
	}
	// A rule for "data" also covers "data[0]", which per_alloc makes of it.
	family, _, _ := strings.Cut(volume.Source, "[")
	return r.Caller.May(mount, volume.Source) && r.Caller.May(mount, family)
}
