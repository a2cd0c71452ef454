package perm

import (
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
)

// RegisterJob is what submitting any job needs.
var RegisterJob = SubmitOr("register-job")

var (
	mountReadOnly  = httpapi.ScopeHostVolume.Allows("mount-readonly", "mount-readwrite")
	mountReadWrite = httpapi.ScopeHostVolume.Allows("mount-readwrite")
	mountCSI       = httpapi.ScopeNamespace.Allows(CapCSIMountVolume).And(PluginRead)
	registerPlugin = httpapi.ScopeNamespace.Allows("csi-register-plugin")
)

// MaySubmit reports whether the caller could submit this very job, and so may see its credentials.
func MaySubmit(c *httpapi.Caller, namespace string, job *api.Job) bool {
	return c.May(RegisterJob, namespace) && MayUseStorage(c, namespace, job)
}

// MayUseStorage checks the extra permissions for a job's volumes and CSI
// plugins. The job need not have been validated.
func MayUseStorage(c *httpapi.Caller, namespace string, job *api.Job) bool {
	for _, group := range job.TaskGroups {
		if group == nil {
			continue
		}
		for _, volume := range group.Volumes {
			if volume != nil && !mayMount(c, namespace, volume) {
				return false
			}
		}
		for _, task := range group.Tasks {
			if task != nil && task.CSIPluginConfig != nil && !c.May(registerPlugin, namespace) {
				return false
			}
		}
	}
	return true
}

func mayMount(c *httpapi.Caller, namespace string, volume *api.VolumeRequest) bool {
	if volume.Type == api.CSIVolumeTypeCSI {
		return c.May(mountCSI, namespace)
	}
	mount := mountReadWrite
	if volume.ReadOnly {
		mount = mountReadOnly
	}
	// A rule for "data" also covers "data[0]", which per_alloc makes of it.
	family, _, _ := strings.Cut(volume.Source, "[")
	return c.May(mount, volume.Source) && c.May(mount, family)
}
