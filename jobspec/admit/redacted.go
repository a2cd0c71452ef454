package admit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// A job that was copied from an event or an allocation would replace its own credentials with the placeholder.
var _ = checksGroups(func(p place, _ *api.Job, group *api.TaskGroup) {
	for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
		if options := group.Volumes[name].MountOptions; options != nil {
			refuseRedacted(p.in("volume "+quote(name)), "mount_flags", options.MountFlags)
		}
	}
	for _, task := range group.Tasks {
		refuseRedacted(p.inTask(task), "config.auth", task.Config["auth"])
		for i, artifact := range task.Artifacts {
			at := p.inTask(task).inNth("artifact", i)
			refuseRedacted(at, "source", *artifact.GetterSource)
			refuseRedacted(at, "options", artifact.GetterOptions)
			refuseRedacted(at, "headers", artifact.GetterHeaders)
		}
	}
})

func refuseRedacted[T any](p place, field string, value T) {
	if strings.Contains(fmt.Sprint(value), model.Redacted) {
		p.refuse(field, "holds %s, which events and allocations show in place of a credential; take the job from `nomad job inspect`", model.Redacted)
	}
}
