package admit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/credentials"
	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/model"
)

// checkRedacted refuses the placeholder that the API shows for a credential. A job copied from
// there would otherwise overwrite its real credentials.
func checkRedacted(at diag.Scope, _ *api.Job, group *api.TaskGroup) {
	for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
		if options := group.Volumes[name].MountOptions; options != nil {
			refuseRedacted(at.In("volume "+diag.Quote(name)), "mount_flags", options.MountFlags)
		}
	}
	for _, task := range group.Tasks {
		for _, key := range credentials.ConfigKeys() {
			refuseRedacted(at.InTask(task), "config."+key, task.Config[key])
		}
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
		at.Refuse(field, "holds %s, which stands for a hidden credential; take the job from `nomad job inspect`, with a token that may submit it", model.Redacted)
	}
}
