package admit

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/driverconfig"
)

// These name what a task asks for that its driver cannot give it.
var _ = checksGroups(func(p place, _ *api.Job, group *api.TaskGroup) {
	for _, task := range group.Tasks {
		p, onHost := p.inTask(task), task.Driver == driverconfig.RawExecName
		if onHost && len(group.Networks) > 0 && group.Networks[0].DNS != nil {
			p.warn("driver", "raw_exec uses the host's resolver, so the group's network.dns does not reach this task")
		}
		for i, mount := range task.VolumeMounts {
			switch p := p.inNth("volume_mount", i); {
			case onHost:
				p.refuse("", "needs a driver that gives the task a root of its own, which raw_exec does not")
			case value(mount.SELinuxLabel) != "" && (task.Driver == "exec" || task.Driver == "java"):
				p.warn("selinux_label", "has no effect with driver %s", task.Driver)
			}
		}
	}
})
