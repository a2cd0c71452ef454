package admit

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/driverconfig"
	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/model"
)

// checkIsolation reports the mounts, host name and DNS settings that a task's driver cannot apply.
func checkIsolation(at diag.Scope, _ *api.Job, group *api.TaskGroup) {
	inContainer := func(t *api.Task) bool {
		return t.Driver == driverconfig.DockerName || t.Driver == driverconfig.PodmanName
	}
	if model.NetworkMode(group) != model.HostMode && group.Networks[0].Hostname != "" && !slices.ContainsFunc(group.Tasks, inContainer) {
		at.In("network").Warn("hostname", "reaches only docker and podman tasks")
	}
	for _, task := range group.Tasks {
		at, onHost := at.InTask(task), task.Driver == driverconfig.RawExecName
		if onHost && len(group.Networks) > 0 && group.Networks[0].DNS != nil {
			at.Warn("driver", "raw_exec uses the host's resolver, so the group's network.dns does not reach this task")
		}
		if mode := task.Config["network_mode"]; task.Driver == driverconfig.PodmanName && mode != nil && mode != "" && model.NetworkMode(group) != model.HostMode {
			at.Warn("config", "has a network_mode, which has no effect: a podman task joins its group's %s network", model.NetworkMode(group))
		}
		for i, mount := range task.VolumeMounts {
			switch at := at.InNth("volume_mount", i); {
			case onHost:
				at.Refuse("", "needs a driver that gives the task a root of its own, which raw_exec does not")
			case value(mount.SELinuxLabel) != "" && (task.Driver == "exec" || task.Driver == "java"):
				at.Warn("selinux_label", "has no effect with driver %s", task.Driver)
			}
		}
	}
}
