package admit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/model"
)

// checkRedacted refuses the placeholder that events and allocations show for a credential. A job copied from
// there would otherwise overwrite its real credentials.
func checkRedacted(at diag.Scope, _ *api.Job, group *api.TaskGroup) {
	for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
		if options := group.Volumes[name].MountOptions; options != nil {
			refuseRedacted(at.In("volume "+diag.Quote(name)), "mount_flags", options.MountFlags)
		}
	}
	for _, task := range group.Tasks {
		refuseRedacted(at.InTask(task), "config.auth", task.Config["auth"])
		for i, artifact := range task.Artifacts {
			at := at.InTask(task).InNth("artifact", i)
			refuseRedacted(at, "source", *artifact.GetterSource)
			refuseRedacted(at, "options", artifact.GetterOptions)
			refuseRedacted(at, "headers", artifact.GetterHeaders)
		}
	}
}

func refuseRedacted[T any](at diag.Scope, field string, value T) {
	if strings.Contains(fmt.Sprint(value), model.Redacted) {
		at.Refuse(field, "holds %s, which events and allocations show in place of a credential; take the job from `nomad job inspect`", model.Redacted)
	}
}
